//! The machine's two UARTs (Arm CMSDK), each of which holds one byte in either direction.

use core::fmt;

use cortex_m::peripheral::NVIC;

/// Carries AimX.
pub const LINE: Uart = Uart(0x4000_4000);
/// Carries the firmware's reports.
pub const CONSOLE: Uart = Uart(0x4000_5000);

#[derive(Clone, Copy)]
enum Register {
    Data,
    State,
    Control,
    InterruptClear,
    BaudDivider,
}

const STATE_SENDING: u32 = 1;
const STATE_RECEIVED: u32 = 2;
const CONTROL_SEND_AND_RECEIVE: u32 = 3;
const CONTROL_RECEIVE_INTERRUPT: u32 = 8;
const INTERRUPT_RECEIVED: u32 = 2;
/// The least that is valid. QEMU moves bytes at no particular rate.
const BAUD_DIVIDER: u32 = 16;
/// The line's receive interrupt is number 0.
const LINE_INTERRUPT_MASK: u32 = 1;

pub fn start() {
    LINE.enable(CONTROL_SEND_AND_RECEIVE | CONTROL_RECEIVE_INTERRUPT);
    CONSOLE.enable(CONTROL_SEND_AND_RECEIVE);
    // SAFETY: no critical section relies on this interrupt being masked.
    unsafe { (*NVIC::PTR).iser[0].write(LINE_INTERRUPT_MASK) }
}

#[derive(Clone, Copy)]
pub struct Uart(usize);

impl Uart {
    fn read(self, register: Register) -> u32 {
        // SAFETY: a Uart is one of the two above, and has every Register.
        unsafe {
            (self.0 as *const u32)
                .add(register as usize)
                .read_volatile()
        }
    }

    fn write(self, register: Register, value: u32) {
        // SAFETY: as in read.
        unsafe {
            (self.0 as *mut u32)
                .add(register as usize)
                .write_volatile(value)
        }
    }

    fn enable(self, control: u32) {
        self.write(Register::BaudDivider, BAUD_DIVIDER);
        self.write(Register::Control, control);
        // Reading makes QEMU look for input again, which it stopped doing while the UART was off.
        self.read(Register::Data);
    }

    pub fn clear_interrupt(self) {
        self.write(Register::InterruptClear, INTERRUPT_RECEIVED);
    }

    pub fn receive(self) -> Option<u8> {
        (self.read(Register::State) & STATE_RECEIVED != 0).then(|| self.read(Register::Data) as u8)
    }

    pub fn can_send(self) -> bool {
        self.read(Register::State) & STATE_SENDING == 0
    }

    pub fn send(self, byte: u8) {
        while !self.can_send() {}
        self.write(Register::Data, byte.into());
    }
}

impl fmt::Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| self.send(byte));
        Ok(())
    }
}
