//! Load, temperatures, power, clocks and the fan.

use super::Gpu;
use super::sysfs::Folder;

#[derive(Clone, Copy)]
pub enum Probe {
    Edge,
    /// The hottest spot of the die.
    Junction,
    Memory,
}

#[derive(Clone, Copy)]
pub enum Temperature {
    Current,
    /// Where the card throttles.
    Critical,
    /// Where it shuts down.
    Emergency,
}

#[derive(Clone, Copy)]
pub enum Power {
    Average,
    Instant,
    Limit,
    DefaultLimit,
    LowestLimit,
    HighestLimit,
}

#[derive(Clone, Copy)]
pub enum Clock {
    Shader,
    Memory,
    Video,
}

impl Gpu {
    /// Looked up each time, as its number changes when the driver rebinds.
    fn hwmon(&self) -> Option<Folder> {
        self.device.join("hwmon").children().next()
    }

    pub fn busy_percent(&self) -> Option<u32> {
        self.root.refresh();
        // The driver refuses the read rather than wake the card.
        let sleeps =
            || self.device.text("power/runtime_status").is_some_and(|it| it == "suspended");
        self.device.number("gpu_busy_percent").or_else(|| sleeps().then_some(0))
    }

    pub fn memory_busy_percent(&self) -> Option<u32> {
        self.device.number("mem_busy_percent")
    }

    pub fn celsius(&self, probe: Probe, which: Temperature) -> Option<f64> {
        // The driver gives each probe a fixed channel.
        let channel = match probe {
            Probe::Edge => 1,
            Probe::Junction => 2,
            Probe::Memory => 3,
        };
        let suffix = match which {
            Temperature::Current => "input",
            Temperature::Critical => "crit",
            Temperature::Emergency => "emergency",
        };
        let millidegrees: i32 = self.hwmon()?.number(&format!("temp{channel}_{suffix}"))?;
        Some(f64::from(millidegrees) / 1000.0)
    }

    pub fn milliwatts(&self, which: Power) -> Option<u32> {
        let file = match which {
            Power::Average => "power1_average",
            Power::Instant => "power1_input",
            Power::Limit => "power1_cap",
            Power::DefaultLimit => "power1_cap_default",
            Power::LowestLimit => "power1_cap_min",
            Power::HighestLimit => "power1_cap_max",
        };
        (self.hwmon()?.number::<u64>(file)? / 1000).try_into().ok()
    }

    pub fn millijoules(&self) -> Option<u64> {
        Some(self.hwmon()?.number::<u64>("energy1_input")? / 1000)
    }

    /// The driver steers all of a card's fans as one.
    pub fn fan_percent(&self) -> Option<u32> {
        let hwmon = self.hwmon()?;
        let full: u64 = hwmon.number("pwm1_max").unwrap_or(255);
        let duty: u32 = hwmon.number("pwm1")?;
        (u64::from(duty) * 100 + full / 2).checked_div(full)?.try_into().ok()
    }

    pub fn fan_rpm(&self) -> Option<u32> {
        self.hwmon()?.number("fan1_input")
    }

    pub fn megahertz(&self, clock: Clock) -> Option<u32> {
        let measured = |file| (self.hwmon()?.number::<u64>(file)? / 1_000_000).try_into().ok();
        let measured = match clock {
            Clock::Shader => measured("freq1_input"),
            Clock::Memory => measured("freq2_input"),
            Clock::Video => None,
        };
        measured.or_else(|| Some(self.levels(clock).into_iter().find(|level| level.1)?.0))
    }

    pub fn highest_megahertz(&self, clock: Clock) -> Option<u32> {
        // KFD's figures come first, because they are the ones that libcuda reports.
        let rated = match clock {
            Clock::Shader => self.node.get("max_engine_clk_fcompute"),
            Clock::Memory => self.bank.get("mem_clk_max"),
            Clock::Video => None,
        };
        let rated = rated.and_then(|rate| rate.try_into().ok()).filter(|&rate| rate != 0);
        rated.or_else(|| self.levels(clock).into_iter().map(|level| level.0).max())
    }

    /// Each level's rate, and whether it is the current one, from lines such as `1: 500Mhz *`.
    fn levels(&self, clock: Clock) -> Vec<(u32, bool)> {
        let file = match clock {
            Clock::Shader => "pp_dpm_sclk",
            Clock::Memory => "pp_dpm_mclk",
            Clock::Video => "pp_dpm_vclk",
        };
        let level = |line: &str| {
            let rate = line.split_once(':')?.1.split_once('M')?.0.trim().parse().ok()?;
            Some((rate, line.trim_end().ends_with('*')))
        };
        self.device.text(file).unwrap_or_default().lines().filter_map(level).collect()
    }
}
