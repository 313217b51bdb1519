//! Runs the whole stream path on a store in RAM, and prints the most stack that it took. Built with
//! `--cfg baseline` it has all but that path, so the difference in size is the path's.
#![no_std]
#![no_main]

mod ram;

use core::hint::black_box;
use onceward_core::format::Handle;
use onceward_core::store::Store;
use onceward_core::stream::{self, Options, Stream};
use onceward_core::{Code, Error, Result, Seed};
use semihosting::io::Write;

const PAINT: u32 = 0x5a5a_5a5a;
const PAINTED_WORDS: usize = 2048;

type Slot<'a> = Stream<&'a dyn Store>;

/// Each step is a function of its own, as in a program that does other work between them.
#[inline(never)]
fn start(stream: &mut Slot<'_>, saved: &mut [u8]) -> Result<usize> {
    stream.open_in_place(black_box("a/file"), black_box(&Options::new()))?;
    stream.write(black_box(b"first"))?;
    Ok(stream.persist()?.encode(saved)?.len())
}

#[inline(never)]
fn resume(
    stream: &mut Slot<'_>,
    saved: &mut [u8],
    length: usize,
    buffer: &mut [u8],
) -> Result<usize> {
    let handle = saved.get(..length).unwrap_or_default();
    stream.recover_in_place(handle, black_box(&Options::new()), buffer)?;
    stream.write(black_box(b"+"))?;
    if black_box(false) {
        stream.discard()?;
        stream.commit(buffer)?;
    }
    Ok(stream.persist()?.encode(saved)?.len())
}

#[inline(never)]
fn publish(store: &dyn Store, handle: &Handle, buffer: &mut [u8]) -> Result<()> {
    black_box(stream::verify(store, handle, buffer).is_ok());
    stream::commit(store, handle, Seed::new(2), buffer).map(drop)
}

/// With enough recoveries that the chain is folded, and a commit that is repeated.
#[inline(never)]
fn stream_path(store: &dyn Store, saved: &mut [u8], buffer: &mut [u8]) -> Result<()> {
    let stream = &mut Stream::vacant(store, Seed::new(1));
    let mut length = start(stream, saved)?;
    for _ in 0..8 {
        length = resume(stream, saved, length, buffer)?;
    }
    let handle = stream.load(saved.get(..length).unwrap_or_default())?;
    (0..2).try_for_each(|_| publish(store, handle, buffer))?;
    match resume(stream, saved, length, buffer) {
        Err(error) if error.code() == Code::Published => Ok(()),
        _ => Err(Error::new(Code::BadArgument, "")),
    }
}

/// How far below this function's frame `work` writes.
#[inline(never)]
fn stack_of(work: &mut dyn FnMut()) -> usize {
    let top: *mut u32;
    // SAFETY: it only reads the stack pointer.
    unsafe { core::arch::asm!("mov {}, sp", out(reg) top) };
    let mut depth = PAINTED_WORDS;
    while depth > 0 {
        // SAFETY: these words are free stack, and no interrupt is on.
        unsafe { top.sub(depth).write_volatile(PAINT) };
        depth -= 1;
    }
    work();
    depth = PAINTED_WORDS;
    // SAFETY: as above.
    while depth > 0 && unsafe { top.sub(depth).read_volatile() } == PAINT {
        depth -= 1;
    }
    4 * depth
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let (ram, mut saved, mut buffer, mut result) = (ram::Ram::default(), [0; 512], [0; 64], Ok(()));
    let store = black_box(&ram as &dyn Store);
    let stack = stack_of(&mut || {
        if cfg!(not(baseline)) {
            result = stream_path(store, &mut saved, black_box(&mut buffer));
        }
    });
    // Formatting would link what the path must not need.
    let digits = [1000, 100, 10, 1].map(|place| b'0' + (stack / place % 10) as u8);
    let _ = semihosting::io::stdout().map(|mut out| out.write(&digits));
    semihosting::process::exit(result.is_err().into())
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    semihosting::process::exit(101)
}
