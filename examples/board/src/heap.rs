//! A first-fit heap, as in AimDB's serial demo, that also keeps its peaks.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::RefCell;
use core::ptr::{self, NonNull};

use critical_section::Mutex;
use linked_list_allocator::Heap;

use crate::settings;

const ADDRESS: *mut u8 = 0x2110_0000 as _;

struct State {
    heap: Heap,
    peak: usize,
    needed: usize,
}

struct Allocator(Mutex<RefCell<State>>);

#[global_allocator]
static ALLOCATOR: Allocator = Allocator(Mutex::new(RefCell::new(State {
    heap: Heap::empty(),
    peak: 0,
    needed: 0,
})));

fn with_state<T>(use_state: impl FnOnce(&mut State) -> T) -> T {
    critical_section::with(|section| use_state(&mut ALLOCATOR.0.borrow_ref_mut(section)))
}

// SAFETY: both methods forward to the heap, with interrupts off.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_state(|state| {
            let Ok(block) = state.heap.allocate_first_fit(layout) else {
                return ptr::null_mut();
            };
            let end = block.addr().get() - ADDRESS.addr() + layout.size();
            state.needed = state.needed.max(end);
            state.peak = state.peak.max(state.heap.used());
            block.as_ptr()
        })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        with_state(|state| state.heap.deallocate(NonNull::new_unchecked(block), layout))
    }
}

pub fn start() {
    // SAFETY: this runs once, and nothing else uses the RAM from ADDRESS on.
    with_state(|state| unsafe { state.heap.init(ADDRESS, settings::get().heap_bytes) })
}

pub fn reset_peaks() {
    with_state(|state| {
        state.peak = state.heap.used();
        state.needed = state.peak;
    })
}

pub struct Usage {
    pub used: usize,
    pub free: usize,
    pub peak: usize,
    /// How far in a block has reached. With first fit, that is the smallest heap that would have served.
    pub needed: usize,
}

pub fn usage() -> Usage {
    with_state(|state| Usage {
        used: state.heap.used(),
        free: state.heap.free(),
        peak: state.peak,
        needed: state.needed,
    })
}
