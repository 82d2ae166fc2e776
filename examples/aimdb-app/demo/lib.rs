//! The value types and the flags, which do not depend on AimDB's version.
//! AimDB reports Rust type paths, so this crate's name shows on the wire: `demo::Settings`.

use clap::{Parser, ValueEnum};
use serde::{Deserialize, Serialize};

/// A small AimDB application. It prints `ready` and its endpoints, and runs until stdin closes.
#[derive(Parser)]
#[command(group(clap::ArgGroup::new("endpoint").required(true).multiple(true)))]
pub struct Flags {
    /// Listen on a unix socket
    #[arg(long, value_name = "PATH", group = "endpoint")]
    pub socket: Option<String>,
    /// Listen on TCP; port 0 picks one (aimdb-core 2 only)
    #[arg(long, value_name = "HOST:PORT", group = "endpoint")]
    pub tcp: Option<String>,
    /// Serve a serial device at 115200 baud (aimdb-core 2 only)
    #[arg(long, value_name = "DEVICE", group = "endpoint")]
    pub serial: Option<String>,
    /// Refuse every write and reset
    #[arg(long)]
    pub read_only: bool,
    /// Ask clients for this token (only aimdb-core 1 checks it)
    #[arg(long)]
    pub token: Option<String>,
    /// Keep no history
    #[arg(long)]
    pub no_persistence: bool,
    /// Which fault the application has
    #[arg(long, value_enum, default_value = "demo")]
    pub scenario: Scenario,
    /// Add N records bench.0, bench.1, ..., and data.any and data.f32
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub extra: u64,
    /// Add the ring bench.fast with N values a second, and data.any and data.f32
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub fast_rate: u32,
    /// Add N rings many.0, many.1, ..., each with ten temperatures a second
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub many: u32,
}

impl Flags {
    pub fn from_command_line() -> Self {
        Self::parse()
    }

    pub fn has_extras(&self) -> bool {
        self.extra > 0 || self.fast_rate > 0
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scenario {
    /// The tap of work.jobs is three times slower than its source
    Demo,
    /// No fault
    Healthy,
    /// The source of sensor.temp ends after 10 values
    Stopped,
}

/// Declares structs that AimDB can buffer and send.
macro_rules! values {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

values! {
    Temperature { n: u64, sensor_id: String, celsius: f64, timestamp: f64 }
    Fahrenheit { n: u64, fahrenheit: f64 }
    Tick { n: u64 }
    Job { n: u64 }
    Status { uptime_s: u64, cpu: f64, state: String }
    Command { n: u64, op: String }
    CommandSeen { received: Vec<u64> }
    Settings { log_level: String, max_connections: u32, alpha: bool, note: Option<String> }
    Alarm { text: String }
    Hidden { n: u64 }
    Part { id: u64, tags: Vec<String>, parent: Option<u64> }
    Wide {
        big: u64, neg: i64, ratio: f64, whole: f64, nan: f64, text: String,
        matrix: Vec<Vec<u8>>, holes: Vec<Option<u8>>, parts: Vec<Part>, nothing: Option<u8>
    }
}

impl Temperature {
    /// Climbs 0.1 degrees a second with a ripple, and starts over every 100 s.
    pub fn reading(n: u64) -> Self {
        Self {
            n,
            sensor_id: "t-01".into(),
            celsius: (2000 + n % 1000 + n % 5 * 10) as f64 / 100.0,
            timestamp: std::time::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_secs_f64(),
        }
    }

    pub fn to_fahrenheit(&self) -> Fahrenheit {
        Fahrenheit {
            n: self.n,
            fahrenheit: self.celsius * 9.0 / 5.0 + 32.0,
        }
    }
}

impl Status {
    pub fn reading(n: u64) -> Self {
        let uptime_s = n - 1;
        Self {
            uptime_s,
            cpu: (10 + uptime_s % 7) as f64,
            state: "ok".into(),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            log_level: "info".into(),
            max_connections: 100,
            alpha: false,
            note: Some("initial".into()),
        }
    }
}

impl Default for Wide {
    /// The values that careless JSON handling changes.
    fn default() -> Self {
        Self {
            big: u64::MAX,
            neg: -9_007_199_254_740_993,
            ratio: 0.1,
            whole: 3.0,
            nan: f64::NAN,
            text: "a\"b\\c\n<é>&".into(),
            matrix: vec![vec![1, 2], vec![], vec![3]],
            holes: vec![Some(1), None, Some(3)],
            parts: vec![
                Part {
                    id: 9_007_199_254_740_993,
                    tags: vec!["x".into()],
                    parent: None,
                },
                Part {
                    id: 2,
                    tags: vec![],
                    parent: Some(1),
                },
            ],
            nothing: None,
        }
    }
}
