//! What each of Flink's writers, and ours, stores of an unfinished file.

use crate::audit::address;
use crate::audit::reader::{Parsed, Reader};
use crate::format::recoverable::Recoverable;
use crate::{Code, Error};
use alloc::{boxed::Box, string::String, vec::Vec};

const LOCAL: u32 = 0x1e74_4b57;
const HADOOP_S3: u32 = 0x9876_1432;
const HDFS: u32 = 0xd743_6c5e;
const OURS: u32 = u32::from_le_bytes(*b"OWFR");

/// Parts in one upload.
const MOST_PARTS: u64 = 10_000;

pub(super) enum Staging {
    Local(StagedFile),
    Upload(Upload),
    /// An error if it fails its own checks.
    Ours(Box<Result<Recoverable, Error>>),
    /// Of a writer that is not read, such as that of HDFS or Google's.
    Other,
}

/// A hidden file beside its target. Both are addresses.
pub(super) struct StagedFile {
    pub target: String,
    pub staged: String,
    pub length: u64,
}

/// An open upload. The bytes that do not fill a part yet are in an object, its tail.
pub(super) struct Upload {
    /// Of `flink-s3-fs-native`, and not of `flink-s3-fs-hadoop`.
    pub is_native: bool,
    pub target: String,
    pub id: String,
    /// The number and the ETag of each.
    pub parts: Vec<(u32, String)>,
    pub bytes_in_parts: u64,
    /// Its address and its length.
    pub tail: Option<(String, u64)>,
}

/// `near` is an address in the file's own filesystem or bucket, or is empty.
pub(super) fn parse(bytes: Reader<'_>, near: &str) -> Parsed<Staging> {
    let mut body = bytes;
    Ok(match (body.u32_le()?, address::top(near)) {
        (OURS, _) => match Recoverable::from_bytes(&bytes.into_bytes()?) {
            Err(error) if error.code() == Code::LaterVersion => {
                return Err(bytes.unsupported(0, "a later onceward wrote its handles"));
            }
            ours => Staging::Ours(ours.into()),
        },
        (LOCAL, _) => Staging::Local(local(body)?),
        (HDFS, _) | (_, None) => Staging::Other,
        (_, Some("/")) => {
            return Err(bytes.malformed(0, "no writer's record of a file starts here"));
        }
        (HADOOP_S3, Some(bucket)) => Staging::Upload(hadoop(body, bucket)?),
        // It has no magic number.
        (_, Some(bucket)) => Staging::Upload(native(bytes, bucket)?),
    })
}

fn local(mut reader: Reader<'_>) -> Parsed<StagedFile> {
    let length = reader.u64_le()?;
    let target = reader.u32_le()?;
    let staged = reader.u32_le()?;
    let target = reader.take(target.into())?.into_text()?;
    let staged = reader.take(staged.into())?.into_text()?;
    Ok(StagedFile { target, staged, length })
}

fn parts<'a>(
    reader: &mut Reader<'a>,
    count: u64,
    part: fn(&mut Reader<'a>) -> Parsed<(u32, String)>,
) -> Parsed<Vec<(u32, String)>> {
    if count > MOST_PARTS {
        return Err(reader.malformed(4, "no upload has so many parts"));
    }
    (0..count).map(|_| part(reader)).collect()
}

fn hadoop(mut reader: Reader<'_>, bucket: &str) -> Parsed<Upload> {
    fn text(reader: &mut Reader<'_>) -> Parsed<String> {
        let length = reader.u32_le()?;
        reader.take(length.into())?.into_text()
    }
    let target = address::join(bucket, &text(&mut reader)?);
    let id = text(&mut reader)?;
    let count = reader.u32_le()?.into();
    let parts = parts(&mut reader, count, |reader| Ok((reader.u32_le()?, text(reader)?)))?;
    let bytes_in_parts = reader.u64_le()?;
    let tail = text(&mut reader)?;
    let length = reader.u64_le()?;
    let tail = (!tail.is_empty()).then(|| (address::join(bucket, &tail), length));
    Ok(Upload { is_native: false, target, id, parts, bytes_in_parts, tail })
}

fn native(mut reader: Reader<'_>, bucket: &str) -> Parsed<Upload> {
    let target = address::join(bucket, &reader.utf()?);
    let id = reader.utf()?;
    let bytes_in_parts = reader.u64()?;
    let count = reader.count()?;
    let parts = parts(&mut reader, count, |reader| Ok((reader.u32()?, reader.utf()?)))?;
    let mut tail = None;
    if reader.flag()? {
        tail = Some((address::join(bucket, &reader.utf()?), reader.u64()?));
    }
    Ok(Upload { is_native: true, target, id, parts, bytes_in_parts, tail })
}
