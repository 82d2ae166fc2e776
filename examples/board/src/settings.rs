//! The words that `run` has QEMU put in memory before the firmware starts.

const ADDRESS: *const Settings = 0x2100_0000 as _;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Settings {
    pub heap_bytes: usize,
    pub records: usize,
    pub receive_bytes: usize,
    /// Not 0 puts a long prefix before every key.
    pub long_keys: usize,
}

pub fn get() -> Settings {
    // SAFETY: the address is RAM that nothing else uses, and any bits are valid settings.
    unsafe { ADDRESS.read_volatile() }
}
