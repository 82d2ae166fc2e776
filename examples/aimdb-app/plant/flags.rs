use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Parser;

const ANY_LOCAL_PORT: &str = "127.0.0.1:0";

/// A gateway with history on disk and MQTT links. It prints its endpoints as a line of JSON, answers
/// each line on stdin with its own view, and runs until stdin closes.
#[derive(Parser)]
pub struct Flags {
    /// The folder for its unix socket and its database
    #[arg(long, value_name = "DIR")]
    pub dir: PathBuf,
    /// The MQTT broker
    #[arg(long, value_name = "mqtt://HOST:PORT")]
    pub broker: String,
    /// Where the TCP listener binds
    #[arg(long, value_name = "IP:PORT", default_value = ANY_LOCAL_PORT)]
    pub tcp: SocketAddr,
    /// Where the read-only TCP listener binds
    #[arg(long, value_name = "IP:PORT", default_value = ANY_LOCAL_PORT)]
    pub read_only_tcp: SocketAddr,
    /// Where the WebSocket listener binds
    #[arg(long, value_name = "IP:PORT", default_value = ANY_LOCAL_PORT)]
    pub websocket: SocketAddr,
    /// Store nothing
    #[arg(long)]
    pub no_persistence: bool,
    /// Start with N stored rows
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub rows: u32,
    /// Deal those rows out to N names: steady.ring, archive.1, archive.2, ...
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub names: u32,
    /// Space each name's rows evenly over the last N milliseconds
    #[arg(long, value_name = "N", default_value_t = 3_000_000)]
    pub span_ms: u64,
    /// Add N records extra.0, extra.1, ...
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub extra: u64,
    /// Start data.large as a string of N letters
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub large: usize,
    /// Ask WebSocket clients for this bearer token
    #[arg(long)]
    pub token: Option<String>,
    /// How many clients each listener takes
    #[arg(long, value_name = "N", default_value_t = 16)]
    pub max_connections: usize,
}

impl Flags {
    pub fn rows_per_name(&self) -> u32 {
        self.rows / self.names
    }
}
