//! AimDB's embassy adapter and serial server as firmware for QEMU's mps2-an386, a Cortex-M4.

#![no_std]
#![no_main]

extern crate alloc;

mod clock;
mod heap;
mod line;
mod records;
mod report;
mod settings;
mod stages;
mod uart;

use aimdb_core::AimDbBuilder;
use aimdb_embassy_adapter::{io::EmbassyUart, EmbassyAdapter};
use aimdb_serial_connector::SerialServer;
use alloc::sync::Arc;
use cortex_m_rt::exception;
use embassy_executor::Spawner;
use embassy_time::Timer;
use line::Line;

const STARTING_TICKS: usize = 10;

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    heap::start();
    uart::start();
    clock::start();

    let server = SerialServer::new(EmbassyUart::new(Line, Line)).security_policy(records::policy());
    let mut builder = AimDbBuilder::new()
        .runtime(Arc::new(EmbassyAdapter))
        .with_connector(server);
    records::declare(&mut builder);
    let (db, runner) = builder.build().await.expect("the records are valid");
    records::fill(&db);
    spawner.spawn(announce().expect("the task starts once"));
    runner.run().await;
}

/// Waits until the database's own task has started every stage, and the heap is at rest.
#[embassy_executor::task]
async fn announce() {
    for _ in 0..STARTING_TICKS {
        Timer::after_millis(1).await;
    }
    heap::reset_peaks();
    report::ready();
}

#[exception]
fn SysTick() {
    line::move_bytes();
    clock::wake_timers();
    report::answer_requests();
}

/// The only interrupt that is enabled is the line's.
#[exception]
unsafe fn DefaultHandler(_number: i16) {
    uart::LINE.clear_interrupt();
    line::take_arrivals();
}

/// The adapter logs with defmt, which must have somewhere to write.
#[defmt::global_logger]
struct NoLog;

// SAFETY: it has no state to guard.
unsafe impl defmt::Logger for NoLog {
    fn acquire() {}
    unsafe fn flush() {}
    unsafe fn release() {}
    unsafe fn write(_bytes: &[u8]) {}
}

#[defmt::panic_handler]
fn defmt_panic() -> ! {
    panic!("a dependency panicked through defmt")
}
