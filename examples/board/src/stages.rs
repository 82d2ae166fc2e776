//! The firmware's sources and taps, which count what they make and get.

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use aimdb_core::{Consumer, DbError, Producer};
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::signal::Signal;
use embassy_time::Timer;
use serde::{Deserialize, Serialize};

/// Lets the late tap subscribe.
pub static START_LATE_TAP: Signal<CriticalSectionRawMutex, ()> = Signal::new();

static NEXT_MESSAGE: Signal<CriticalSectionRawMutex, ()> = Signal::new();

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tick {
    pub n: u32,
}

/// What happened to one record's values.
pub struct Tally {
    pub produced: AtomicU32,
    pub received: AtomicU32,
    pub missed: AtomicU32,
    pub ended: AtomicBool,
}

impl Tally {
    pub const fn new() -> Self {
        Self {
            produced: AtomicU32::new(0),
            received: AtomicU32::new(0),
            missed: AtomicU32::new(0),
            ended: AtomicBool::new(false),
        }
    }

    fn next_tick(&self) -> Tick {
        let n = self.produced.fetch_add(1, Relaxed) + 1;
        Tick { n }
    }
}

pub async fn count(out: Producer<Tick>, tally: &Tally, period_ms: u64) {
    // The taps subscribe meanwhile, and so get the first value.
    Timer::after_millis(1).await;
    loop {
        out.produce(tally.next_tick());
        Timer::after_millis(period_ms).await;
    }
}

/// Ends when its buffer is closed, as most applications' taps do.
pub async fn consume(input: Consumer<Tick>, tally: &Tally, cost_ms: u64) {
    let mut reader = input.subscribe();
    loop {
        match reader.recv().await {
            Ok(_) => {
                tally.received.fetch_add(1, Relaxed);
                if cost_ms > 0 {
                    Timer::after_millis(cost_ms).await;
                }
            }
            Err(DbError::BufferLagged { lag_count, .. }) => {
                tally.missed.fetch_add(lag_count as u32, Relaxed);
            }
            Err(_) => return tally.ended.store(true, Relaxed),
        }
    }
}

pub async fn consume_late(input: Consumer<Tick>, tally: &Tally) {
    START_LATE_TAP.wait().await;
    consume(input, tally, 0).await
}

/// Posts a message each time that `collect` has looked. One is always waiting and none is
/// overwritten, so a message that is missed was taken by a client.
pub async fn post(out: Producer<Tick>, tally: &Tally) {
    loop {
        out.produce(tally.next_tick());
        NEXT_MESSAGE.wait().await;
    }
}

pub async fn collect(input: Consumer<Tick>, tally: &Tally, interval_ms: u64) {
    let mut reader = input.subscribe();
    loop {
        Timer::after_millis(interval_ms).await;
        match reader.try_recv() {
            Ok(_) => tally.received.fetch_add(1, Relaxed),
            Err(_) => tally.missed.fetch_add(1, Relaxed),
        };
        NEXT_MESSAGE.signal(());
    }
}
