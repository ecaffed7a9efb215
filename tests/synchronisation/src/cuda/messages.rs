//! Hand-offs, turns and queues.

use super::{Writer, when};
use crate::expression::{Expression, Operator};
use crate::facts::Fact;
use crate::program::{Leave, Queue, Relay, RelayStyle, Site, Turns};

impl Writer<'_> {
    pub fn relay(self, site: Site, relay: &Relay) -> String {
        let Relay { flags, data, wait, .. } = *relay;
        let [own_flag, source_flag] = self.own_and_source(site, flags.array, flags.span);
        let [own_data, source_data] =
            self.own_and_source(site, data, flags.span).map(|it| data.at("u32", &it));
        let (source, is_set) = (flags.declare("source", &source_flag), flags.reaches("source", -1));
        let read = format!("source.fence();\nx = mix(x, *({source_data}));\n");
        let receive = format!("{source}{}{read}", wait.until(&is_set));
        let publish = format!("*({own_data}) = x;\nown.fence();\nown.store(-1);\n");
        let waits = self.fact(site, Fact::HasSource);
        let sides = |condition: &Expression, yes: &str, no: &str| {
            format!("if ({condition}) {{\n{yes}}} else {{\n{no}}}\n")
        };
        let leads = waits.clone().with(Operator::Equal, 0);
        let text = match relay.style {
            RelayStyle::Sequence => when(&waits, &receive) + &publish,
            RelayStyle::Sides { waiters_first: true } => {
                sides(&waits, &(receive + &publish), &publish)
            }
            RelayStyle::Sides { waiters_first: false } => {
                sides(&leads, &publish, &(receive + &publish))
            }
            RelayStyle::SourcesExit => {
                when(&leads, &(publish.clone() + self.leave(Leave::Exit))) + &receive + &publish
            }
            RelayStyle::Fused => {
                sides(&waits, &(source + &wait.fused(&is_set, &(read + &publish))), &publish)
            }
        };
        flags.declare("own", &own_flag) + &text
    }

    pub fn turns(self, site: Site, &Turns { counters, data, wait, .. }: &Turns) -> String {
        let [turn, word] =
            [counters.array, data].map(|it| self.group_index(site, it, counters.span));
        let (turn, word) = (counters.declare("turn", &turn), data.at("u32", &word));
        let (rank, wait) =
            (self.fact(site, Fact::Rank), wait.until(&counters.reaches("turn", "rank")));
        format!(
            "{turn}u32 rank = {rank}, *word = {word};
            {wait}turn.fence();
            *word = x = mix(x, *word);
            turn.fence();
            turn.store(rank + 1);\n"
        )
    }

    pub fn queue(self, site: Site, queue: &Queue) -> String {
        let Queue { laps, data, tickets, capacity, wait, total, ref produces, .. } = *queue;
        let ring = |array, size| self.group_index(site, array, laps.span).then(size, 0);
        let (slot, data) = (
            laps.declare("slot", &ring(laps.array, capacity)),
            data.at("u32", &ring(data, capacity)),
        );
        let (tickets, count) = (tickets.at("u32", &ring(tickets, 2)), self.fact(site, Fact::Count));
        let wait = wait.until(&laps.reaches("slot", "lap"));
        let side = |side: u32, access: &str| {
            format!(
                "for (u32 item = 0; item < count; item++) {{
                u32 ticket = atomicAdd(tickets + {side}, 1), at = ticket % {capacity};
                u32 lap = ticket / {capacity} * 2 + {side};
                {slot}slot.p += at;
                {wait}slot.fence();
                {access}
                slot.fence();
                slot.store(lap + 1);
                }}\n"
            )
        };
        let (produce, consume) =
            (side(0, "ring[at] = mix(x, item);"), side(1, "sum += mix(ring[at], 0);"));
        format!(
            "u32 *ring = {data}, *tickets = {tickets}, count = {count}, sum = 0;
            if ({produces}) {{
            {produce}}} else {{
            {consume}atomicAdd(out + {total}, sum);
            }}\n"
        )
    }
}
