//! The firmware's own view, on the console. Nothing here allocates, and it still works after a panic.

use core::fmt::{self, Write};
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::uart::CONSOLE;
use crate::{heap, line, records, stages};

static PANICKED: AtomicBool = AtomicBool::new(false);

fn print(line: fmt::Arguments) {
    let mut console = CONSOLE;
    critical_section::with(|_| writeln!(console, "{line}").ok());
}

pub fn ready() {
    print(format_args!("ready"));
}

/// A newline asks for the view, and `l` starts the late tap.
pub fn answer_requests() {
    match CONSOLE.receive() {
        Some(b'\n' | b'\r') => print(format_args!("{View}")),
        Some(b'l') => stages::START_LATE_TAP.signal(()),
        _ => {}
    }
}

/// Shows as one line of JSON.
struct View;

impl fmt::Display for View {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let heap = heap::usage();
        let numbers = [
            ("heap_used", heap.used),
            ("heap_free", heap.free),
            ("heap_peak", heap.peak),
            ("heap_needed", heap.needed),
            ("bytes_lost", line::bytes_lost()),
        ];
        write!(out, r#"{{"panicked":{},"#, PANICKED.load(Relaxed))?;
        for (name, number) in numbers {
            write!(out, r#""{name}":{number},"#)?;
        }
        out.write_str(r#""records":{"#)?;
        let mut separator = "";
        for (name, tally) in records::tallies() {
            write!(
                out,
                r#"{separator}"{}{name}":{{"produced":{},"received":{},"missed":{},"ended":{}}}"#,
                records::prefix(),
                tally.produced.load(Relaxed),
                tally.received.load(Relaxed),
                tally.missed.load(Relaxed),
                tally.ended.load(Relaxed),
            )?;
            separator = ",";
        }
        out.write_str("}}")
    }
}

/// Stops every task for good. Interrupts go on, and with them the console.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    PANICKED.store(true, Relaxed);
    print(format_args!("panic: {}", info.message()));
    loop {
        cortex_m::asm::wfi();
    }
}
