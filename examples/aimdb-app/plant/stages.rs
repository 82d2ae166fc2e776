//! The sources and taps, which count what they make and get.

use std::sync::Arc;
use std::time::Duration;

use aimdb_core::{Consumer, DbError, Producer};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{interval, sleep, MissedTickBehavior};

use crate::records::Json;
use crate::view::tally;

const MAILBOX_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tick {
    pub n: u64,
}

/// Returns how many values the record has had, this one included.
fn count_produced(key: &'static str) -> u64 {
    tally(key, |tally| {
        tally.produced += 1;
        tally.produced
    })
}

/// Counts on from `last`.
pub async fn count(out: Producer<Tick>, key: &'static str, period_ms: u64, last: u64) {
    let mut ticks = interval(Duration::from_millis(period_ms));
    // A burst after a pause of the whole machine would overflow a ring, through no client's fault.
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // The taps subscribe meanwhile, and so get the first value.
    sleep(Duration::from_millis(1)).await;
    loop {
        ticks.tick().await;
        let n = last + count_produced(key);
        out.produce(Tick { n });
    }
}

pub async fn consume<T: Json>(input: Consumer<T>, key: &'static str) {
    let mut reader = input.subscribe();
    loop {
        match reader.recv().await {
            Ok(_) => tally(key, |tally| tally.received += 1),
            Err(DbError::BufferLagged { lag_count, .. }) => {
                tally(key, |tally| tally.missed += lag_count)
            }
            Err(_) => return tally(key, |tally| tally.ended = true),
        }
    }
}

/// Posts a message each time that `collect` has looked. One is always waiting and none is
/// overwritten, so a message that is missed was taken by a client.
pub async fn post(out: Producer<Tick>, key: &'static str, looked: Arc<Notify>) {
    loop {
        let n = count_produced(key);
        out.produce(Tick { n });
        looked.notified().await;
    }
}

pub async fn collect(input: Consumer<Tick>, key: &'static str, looked: Arc<Notify>) {
    let mut reader = input.subscribe();
    loop {
        sleep(MAILBOX_INTERVAL).await;
        match reader.try_recv() {
            Ok(_) => tally(key, |tally| tally.received += 1),
            Err(_) => tally(key, |tally| tally.missed += 1),
        }
        looked.notify_one();
    }
}
