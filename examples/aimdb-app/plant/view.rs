//! What the application itself saw, against which a test judges its client.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard};

use serde::Serialize;

#[derive(Default, Serialize)]
pub struct View {
    records: BTreeMap<&'static str, Tally>,
    pub queries: u64,
    pub longest_query_ns: u128,
}

/// What happened to one record's values.
#[derive(Default, Serialize)]
pub struct Tally {
    pub produced: u64,
    pub received: u64,
    pub missed: u64,
    pub ended: bool,
    pub stored: u64,
    /// Values that are older than a stored one, and were never stored.
    pub holes: u64,
}

static VIEW: LazyLock<Mutex<View>> = LazyLock::new(Mutex::default);

pub fn lock() -> MutexGuard<'static, View> {
    VIEW.lock().expect("no holder of the view panics")
}

pub fn tally<T>(key: &'static str, change: impl FnOnce(&mut Tally) -> T) -> T {
    change(lock().records.entry(key).or_default())
}

pub fn to_json() -> String {
    serde_json::to_string(&*lock()).expect("the view has only names and numbers")
}
