//! A buffered UART at 115200 baud. QEMU's has no rate and never overruns, so both are made here.

use core::convert::Infallible;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::pipe::Pipe;
use embassy_sync::signal::Signal;

use crate::{settings, uart};

const BYTES_PER_MILLISECOND: usize = 12;
const LARGEST_RECEIVE_BUFFER: usize = 16384;

type Bytes<const N: usize> = Pipe<CriticalSectionRawMutex, N>;

/// What the host has sent and the line has yet to carry. While it is full, the host waits.
static IN_TRANSIT: Bytes<256> = Pipe::new();
static RECEIVED: Bytes<LARGEST_RECEIVE_BUFFER> = Pipe::new();
static TO_SEND: Bytes<256> = Pipe::new();
static ALL_SENT: Signal<CriticalSectionRawMutex, ()> = Signal::new();
static LOST: AtomicUsize = AtomicUsize::new(0);

/// How many bytes found the receive buffer full.
pub fn bytes_lost() -> usize {
    LOST.load(Relaxed)
}

pub fn take_arrivals() {
    while !IN_TRANSIT.is_full() {
        let Some(byte) = uart::LINE.receive() else {
            return;
        };
        IN_TRANSIT.try_write(&[byte]).expect("there is room");
    }
}

/// Carries a millisecond's bytes in each direction.
pub fn move_bytes() {
    let capacity = settings::get().receive_bytes;
    let mut byte = [0];
    for _ in 0..BYTES_PER_MILLISECOND {
        let arrived = IN_TRANSIT.try_read(&mut byte).is_ok();
        if arrived && (RECEIVED.len() >= capacity || RECEIVED.try_write(&byte).is_err()) {
            LOST.fetch_add(1, Relaxed);
        }
        if uart::LINE.can_send() && TO_SEND.try_read(&mut byte).is_ok() {
            uart::LINE.send(byte[0]);
        }
    }
    if TO_SEND.is_empty() {
        ALL_SENT.signal(());
    }
    take_arrivals();
}

/// The server's end of the line.
pub struct Line;

impl embedded_io_async::ErrorType for Line {
    type Error = Infallible;
}

impl embedded_io_async::Read for Line {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Infallible> {
        Ok(RECEIVED.read(buffer).await)
    }
}

impl embedded_io_async::Write for Line {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        Ok(TO_SEND.write(bytes).await)
    }

    async fn flush(&mut self) -> Result<(), Infallible> {
        while !TO_SEND.is_empty() {
            ALL_SENT.wait().await;
        }
        Ok(())
    }
}
