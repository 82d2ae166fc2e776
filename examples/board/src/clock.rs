//! Embassy's time, in milliseconds.

use core::cell::RefCell;
use core::task::Waker;

use cortex_m::peripheral::syst::SystClkSource;
use critical_section::Mutex;
use embassy_time_driver::{Driver, TICK_HZ};
use embassy_time_queue_utils::Queue;

const CYCLES_PER_MILLISECOND: u32 = 25_000;

// The FPGA's counter tells the time, because a busy host does not deliver every SysTick.
const COUNTER: *const u32 = 0x4002_8018 as _;
const COUNTER_PRESCALE: *mut u32 = 0x4002_801c as _;

struct Clock {
    timers: Mutex<RefCell<Queue>>,
}

embassy_time_driver::time_driver_impl!(static CLOCK: Clock = Clock {
    timers: Mutex::new(RefCell::new(Queue::new())),
});

impl Driver for Clock {
    fn now(&self) -> u64 {
        // SAFETY: the machine has this register.
        let milliseconds = unsafe { COUNTER.read_volatile() };
        u64::from(milliseconds) * TICK_HZ / 1000
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|section| {
            self.timers.borrow_ref_mut(section).schedule_wake(at, waker)
        });
    }
}

/// Starts the counter, and a SysTick every millisecond.
pub fn start() {
    // SAFETY: the machine has this register.
    unsafe { COUNTER_PRESCALE.write_volatile(CYCLES_PER_MILLISECOND - 1) };
    let mut tick = cortex_m::Peripherals::take().expect("taken once").SYST;
    tick.set_clock_source(SystClkSource::Core);
    tick.set_reload(CYCLES_PER_MILLISECOND - 1);
    tick.enable_interrupt();
    tick.enable_counter();
}

pub fn wake_timers() {
    critical_section::with(|section| {
        CLOCK
            .timers
            .borrow_ref_mut(section)
            .next_expiration(CLOCK.now())
    });
}
