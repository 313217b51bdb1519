//! Large blocks come straight from the system, and go straight back. glibc would keep freed ones in
//! an arena for each thread, which in a JVM's many threads defeats any bound on memory.
#![cfg(target_os = "linux")]

use std::alloc::{GlobalAlloc, Layout, System};

/// Above the size of a write from Java.
const LARGE: usize = 96 << 10;
/// A block this large is a copy of a chunk, and is filled at once. One call maps it faster than its faults would.
const FILLED: usize = 1 << 20;
const PAGE: usize = 4096;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

const fn is_mapped(size: usize, layout: Layout) -> bool {
    size >= LARGE && layout.align() <= PAGE
}

fn checked(block: *mut libc::c_void) -> *mut u8 {
    if block == libc::MAP_FAILED { std::ptr::null_mut() } else { block.cast() }
}

// SAFETY: a mapping is aligned to a page, and a block's layout alone says who made it.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_mapped(layout.size(), layout) {
            // SAFETY: the caller's promises are passed on.
            return unsafe { System.alloc(layout) };
        }
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let populate = if layout.size() >= FILLED { libc::MAP_POPULATE } else { 0 };
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | populate;
        // SAFETY: it asks for new memory, at no given address.
        checked(unsafe { libc::mmap(std::ptr::null_mut(), layout.size(), access, kind, -1, 0) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back to whoever made it.
        unsafe {
            if is_mapped(layout.size(), layout) {
                libc::munmap(block.cast(), layout.size());
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is resized by whoever made it, or else copied into a new one and freed.
        unsafe {
            match (is_mapped(layout.size(), layout), is_mapped(size, layout)) {
                (false, false) => System.realloc(block, layout, size),
                (true, true) => {
                    checked(libc::mremap(block.cast(), layout.size(), size, libc::MREMAP_MAYMOVE))
                }
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
