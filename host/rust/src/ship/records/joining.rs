//! Lines that belong together: the parts of a line in the CRI format, and the lines of a stack trace.
//!
//! A container's two streams are mixed in one file. A record ends where both are between two of their
//! messages, so it may hold several.

use super::Syntax;
use jiff::Timestamp;
use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

const STREAMS: [&str; 2] = ["stdout", "stderr"];

/// A partial line holds the other stream back for no longer.
const ABANDONED: Duration = Duration::from_secs(60);

/// What the CRI format puts before a line.
#[derive(Clone, Copy)]
pub struct Stamp<'a> {
    pub time: Timestamp,
    /// The time as it was written.
    pub text: &'a str,
    pub stream: &'static str,
}

/// What a program wrote at once.
pub struct Message<'a> {
    pub text: Cow<'a, [u8]>,
    pub stamp: Option<Stamp<'a>>,
    /// Of its first line, in its record.
    pub offset: usize,
}

struct Line<'a> {
    text: &'a [u8],
    stamp: Option<Stamp<'a>>,
    stream: usize,
    is_partial: bool,
}

impl<'a> Line<'a> {
    /// A line that is not in the CRI format is kept as it is.
    fn parse(line: &'a [u8], syntax: &Syntax) -> Self {
        let plain = Self { text: line, stamp: None, stream: 0, is_partial: false };
        if syntax.is_cri { Self::parse_cri(line).unwrap_or(plain) } else { plain }
    }

    fn parse_cri(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(4, |byte| *byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let (time, stream, tags) = (word()?, word()?, word()?);
        let stream = STREAMS.iter().position(|name| *name == stream)?;
        let stamp = Stamp { time: time.parse().ok()?, text: time, stream: STREAMS[stream] };

        let text = fields.next().unwrap_or(b"\n");
        let (text, is_partial) = match tags.trim_end().split(':').next()? {
            "F" => (text, false),
            "P" => (text.strip_suffix(b"\n").unwrap_or(text), true),
            _ => return None,
        };
        Some(Self { text, stamp: Some(stamp), stream, is_partial })
    }
}

/// The last line of one stream.
#[derive(Clone, Copy)]
struct Last {
    time: Option<Timestamp>,
    is_partial: bool,
}

impl Last {
    fn pause(self, later: &Line<'_>) -> Option<Duration> {
        Some(later.stamp?.time.duration_since(self.time?).unsigned_abs())
    }

    fn is_over(self, syntax: &Syntax, later: &Line<'_>) -> bool {
        !self.is_partial && self.pause(later) > Some(syntax.timeout)
    }
}

/// What the lines of a record so far say of its end.
#[derive(Default)]
pub struct Joining {
    streams: [Option<Last>; 2],
    /// Where one stream has started a message. The record ends there if the other starts one next.
    cut: Option<(usize, usize)>,
}

impl Joining {
    pub fn is_inside_line(&self) -> bool {
        self.streams.iter().flatten().any(|last| last.is_partial)
    }

    /// Takes the next line, and says whether it starts a message.
    fn starts_message(&mut self, syntax: &Syntax, line: &Line<'_>) -> bool {
        self.streams[1 - line.stream]
            .take_if(|last| last.is_partial && last.pause(line) > Some(ABANDONED));
        let next = Last { time: line.stamp.map(|stamp| stamp.time), is_partial: line.is_partial };
        match (self.streams[line.stream].replace(next), &syntax.start) {
            (Some(last), _) if last.is_partial => false,
            (Some(last), Some(start)) if !last.is_over(syntax, line) => {
                start.is_match(&String::from_utf8_lossy(super::without_newline(line.text)))
            }
            _ => true,
        }
    }

    /// Takes the next line, which is at `place` in the record. Gives the record's length once it shows.
    pub fn record_end(
        &mut self,
        syntax: &Syntax,
        line: &[u8],
        place: Range<usize>,
    ) -> Option<usize> {
        let line = Line::parse(line, syntax);
        let starts = self.starts_message(syntax, &line);
        if syntax.start.is_none() {
            return (!self.is_inside_line()).then_some(place.end);
        }

        if let Some((_, at)) = self.cut.take_if(|(stream, _)| *stream != line.stream) {
            return starts.then_some(at);
        }
        if !starts || place.start == 0 {
            return None;
        }
        self.cut = Some((line.stream, place.start));
        let other = self.streams[1 - line.stream];
        other.is_none_or(|last| last.is_over(syntax, &line)).then_some(place.start)
    }
}

/// The messages of a record in the CRI format, in the order of their first lines.
pub fn messages<'a>(record: &'a [u8], syntax: &Syntax) -> Vec<Message<'a>> {
    let (mut joining, mut messages) = (Joining::default(), Vec::new());
    let (mut open, mut offset) = ([0; 2], 0);
    for whole in record.split_inclusive(|byte| *byte == b'\n') {
        let line = Line::parse(whole, syntax);
        if joining.starts_message(syntax, &line) {
            open[line.stream] = messages.len();
            messages.push(Message { text: Cow::default(), stamp: line.stamp, offset });
        }
        messages[open[line.stream]].text.to_mut().extend(line.text);
        offset += whole.len();
    }
    let unended = messages.iter_mut().filter(|message| !message.text.ends_with(b"\n"));
    unended.for_each(|message| message.text.to_mut().push(b'\n'));
    messages
}
