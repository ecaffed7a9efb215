//! Runs a program as the ranks of a job, in a network of its own that nothing else can reach.

use std::process::Command;

use anyhow::Result;

use crate::host::{self, Tool};

/// Each process finds its number in this variable.
pub const RANK_VARIABLE: &str = "RANK";

#[derive(Clone, Copy, PartialEq)]
pub enum Cluster {
    OneProcess,
    TwoProcesses,
    /// Two network namespaces with a cable between them, and a name each.
    TwoHosts,
}

const TIED: &str = "setpriv --pdeathsig KILL";

impl Cluster {
    pub fn processes(self) -> usize {
        if self == Self::OneProcess { 1 } else { 2 }
    }

    /// Where the others reach rank 0.
    pub fn first_address(self) -> &'static str {
        if self == Self::TwoHosts { "10.0.0.1" } else { "127.0.0.1" }
    }

    /// Those of each host, for two ranks.
    pub fn software_gpus(self) -> &'static str {
        if self == Self::TwoHosts { "gfx1100" } else { "gfx1100,gfx1100" }
    }

    /// Runs `program` as each process. It waits for them all, and ends with the status of rank 0.
    pub fn launch(self, program: &Command) -> Result<Command> {
        host::require(&[Tool::Ip])?;
        let rank = |rank| format!(r#"env {RANK_VARIABLE}={rank} {TIED} "$@""#);
        let both = |second_host| {
            format!("{second_host} {} & {}; status=$?; wait; exit $status", rank(1), rank(0))
        };
        let script = match self {
            Self::OneProcess => format!("exec {}", rank(0)),
            Self::TwoProcesses => both(""),
            // The shell's own namespaces are the first host. A sleeping process holds the second's,
            // and says through a pipe when it has them.
            Self::TwoHosts => format!(
                r#"set -e
                pipe=$(mktemp -d)/ready; mkfifo $pipe
                {TIED} unshare --net --uts sh -c "echo > $pipe; exec sleep infinity" &
                holder=$!; read _ < $pipe; rm -r ${{pipe%/*}}
                second="nsenter --target $holder --net --uts --preserve-credentials"
                ip link add name eth0 type veth peer name eth0 netns $holder
                host() {{
                    $2 hostname host$1; $2 ip link set dev lo up
                    $2 ip address add 10.0.0.$1/24 dev eth0; $2 ip link set dev eth0 up
                }}
                host 1; host 2 "$second"
                until ip link show dev eth0 | grep -q 'state UP' &&
                    $second ip link show dev eth0 | grep -q 'state UP'; do sleep 0.1; done
                set +e
                $second {} & other=$!
                {}; status=$?; wait $other; exit $status"#,
                rank(1),
                rank(0)
            ),
        };
        let script = format!("ip link set dev lo up || exit\n{script}");
        let mut command = host::command("setpriv");
        let namespaces = "unshare --map-current-user --keep-caps --net --uts";
        command.args(format!("--pdeathsig KILL {namespaces} {TIED} sh -c").split(' '));
        command.args([&script, "cluster"]).arg(program.get_program()).args(program.get_args());
        for (name, value) in program.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        program.get_current_dir().map(|folder| command.current_dir(folder));
        Ok(command)
    }
}
