//! The Java-serialized object that ends `_metadata`. Flink reads it, so a cut there is fatal too.
//!
//! It has only plain objects, enums and strings. They are passed over, and none is built.

use crate::audit::reader::{Parsed, Reader};
use alloc::{format, vec::Vec};

const MAGIC: u32 = 0xaced_0005;
const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const END_OF_BLOCK: u8 = 0x78;
const ENUM: u8 = 0x7e;
const FIRST_HANDLE: u32 = 0x7e_0000;

/// Flink's has about 20 handles, and is 4 deep.
const MOST_HANDLES: usize = 1000;
const DEEPEST: u8 = 16;

/// What an object of a class stores, with its superclasses: each item is so many bytes, and then objects.
type Layout = Vec<(u64, u16)>;

pub(super) fn skip(reader: &mut Reader<'_>) -> Parsed<()> {
    if reader.u32()? != MAGIC {
        return Err(reader.malformed(4, "the snapshot's properties do not start here"));
    }
    Stream { reader, handles: Vec::new() }.value(0)
}

struct Stream<'a, 'b> {
    reader: &'a mut Reader<'b>,
    /// What a later reference can name: a class's layout, or something else.
    handles: Vec<Option<Layout>>,
}

impl Stream<'_, '_> {
    fn code(&mut self, depth: u8) -> Parsed<u8> {
        if depth > DEEPEST || self.handles.len() > MOST_HANDLES {
            return Err(self.reader.malformed(0, "the snapshot's properties have no end"));
        }
        self.reader.u8()
    }

    fn value(&mut self, depth: u8) -> Parsed<()> {
        match self.code(depth)? {
            NULL => {}
            REFERENCE => _ = self.reference()?,
            STRING => {
                self.handles.push(None);
                self.reader.utf()?;
            }
            ENUM => {
                self.class(depth + 1)?;
                self.handles.push(None);
                self.value(depth + 1)?;
            }
            OBJECT => {
                let layout = self.class(depth + 1)?;
                self.handles.push(None);
                for (bytes, objects) in layout {
                    self.reader.skip(bytes)?;
                    (0..objects).try_for_each(|_| self.value(depth + 1))?;
                }
            }
            code => return Err(self.reader.malformed(1, format!("{code:#x} starts no property"))),
        }
        Ok(())
    }

    fn reference(&mut self) -> Parsed<Option<Layout>> {
        let handle = self.reader.u32()?.wrapping_sub(FIRST_HANDLE);
        let named = self.handles.get(handle as usize).cloned();
        named.ok_or_else(|| self.reader.malformed(4, "a property refers to nothing"))
    }

    fn class(&mut self, depth: u8) -> Parsed<Layout> {
        let layout = match self.code(depth)? {
            NULL => Some(Layout::new()),
            REFERENCE => self.reference()?,
            CLASS => Some(self.new_class(depth)?),
            _ => None,
        };
        let layout = layout.filter(|layout| layout.len() <= DEEPEST.into());
        layout.ok_or_else(|| self.reader.malformed(1, "a property has no class"))
    }

    fn new_class(&mut self, depth: u8) -> Parsed<Layout> {
        self.reader.utf()?;
        // Its version and its flags.
        self.reader.skip(9)?;
        let handle = self.handles.len();
        self.handles.push(None);

        let mut bytes = 0;
        let mut objects = 0;
        for _ in 0..self.reader.u16()? {
            let width = match self.reader.u8()? {
                b'B' | b'Z' => 1,
                b'C' | b'S' => 2,
                b'F' | b'I' => 4,
                b'D' | b'J' => 8,
                b'L' | b'[' => 0,
                _ => return Err(self.reader.malformed(1, "a property has an unknown type")),
            };
            self.reader.utf()?;
            bytes += width;
            if width == 0 {
                objects += 1;
                self.value(depth + 1)?;
            }
        }
        if self.reader.u8()? != END_OF_BLOCK {
            return Err(self.reader.malformed(1, "a property's class has no end"));
        }

        let mut layout = self.class(depth + 1)?;
        layout.push((bytes, objects));
        self.handles[handle] = Some(layout.clone());
        Ok(layout)
    }
}
