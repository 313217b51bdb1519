//! A logger with a random way to rotate. It pauses between any two steps, and may die there.

use super::{Disk, Shared};
use crate::lock;
use fastrand::Rng;
use std::collections::{BTreeSet, VecDeque};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// The newest has the lowest number, so each rotation renames all.
    CountDown,
    CountUp,
    Date,
    DateAndCount,
    Hex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Rename,
    /// The writer goes on in the renamed file for a while.
    RenameAndSignal,
    CopyAndTruncate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    None,
    AtOnce,
    AtNextRotation,
    /// Into a temporary name.
    ToTemporary,
    /// From a temporary name.
    FromTemporary,
}

#[derive(Debug)]
pub struct Scheme {
    pub live: PathBuf,
    /// A generation's path has its stamp between these.
    pub before: String,
    pub after: String,
    pub stamp: Stamp,
    first_count: usize,
    pub style: Style,
    pub packing: Packing,
    is_bzip2: bool,
    keeps_time: bool,
    kept: usize,
    /// Each file starts with the same line.
    pub has_banner: bool,
}

/// What a logger calls its generations, if not after its file.
pub fn alias(stem: &str) -> String {
    stem.replace('1', "a").replace('2', "b").to_uppercase()
}

impl Scheme {
    fn random(stem: &str, rng: &mut Rng) -> Self {
        let separator = rng.choice([".", "-", "_"]).unwrap();
        let word = rng.choice(["", "", "", "old", "archived"]).unwrap();
        let word = if word.is_empty() { String::new() } else { format!("{word}{separator}") };
        let (before, after) = match rng.u8(..5) {
            0 | 1 => (format!("{stem}.log{separator}{word}"), ""),
            2 | 3 => (format!("{stem}{separator}{word}"), ".log"),
            _ => (format!("@{}{separator}", alias(stem)), ".s"),
        };
        let is_moved = !before.starts_with('@') && rng.u8(..5) == 0;
        let directory = if is_moved { "/simulated/old" } else { "/simulated" };
        let styles = [Style::Rename, Style::Rename, Style::RenameAndSignal, Style::CopyAndTruncate];
        let style = styles[rng.usize(..if before.starts_with('@') { 3 } else { 4 })];
        let packings = [
            Packing::None,
            Packing::AtOnce,
            Packing::AtNextRotation,
            Packing::ToTemporary,
            Packing::FromTemporary,
        ];
        Self {
            live: format!("/simulated/{stem}.log").into(),
            before: format!("{directory}/{before}"),
            after: after.into(),
            stamp: rng
                .choice([
                    Stamp::CountDown,
                    Stamp::CountUp,
                    Stamp::Date,
                    Stamp::DateAndCount,
                    Stamp::Hex,
                ])
                .unwrap(),
            first_count: rng.choice([0, 1, 1, 10]).unwrap(),
            style,
            packing: packings[rng.usize(..if style == Style::CopyAndTruncate { 4 } else { 5 })],
            is_bzip2: rng.u8(..16) == 0,
            keeps_time: style == Style::CopyAndTruncate || rng.bool(),
            kept: rng.choice([2, 3, 5, 100, 100]).unwrap(),
            has_banner: rng.u8(..4) == 0,
        }
    }

    /// `number` counts the rotations, or is the place among the generations where they count down.
    fn name(&self, number: usize) -> String {
        let stamp = match self.stamp {
            Stamp::CountDown | Stamp::CountUp => (self.first_count + number).to_string(),
            Stamp::Date => format!("203001{:02}-{:02}0000", 1 + number / 24, number % 24),
            Stamp::DateAndCount => format!("2030-01-{:02}.{}", 9 + number / 3, number % 3),
            Stamp::Hex => format!("40000000{:016x}", 0x70ab_cdef_0000_0000 + number * 0x1b3f_9a17),
        };
        format!("{}{stamp}{}", self.before, self.after)
    }

    const fn ending(&self) -> &'static str {
        if self.is_bzip2 { ".bz2" } else { ".gz" }
    }

    fn pack(&self, bytes: &[u8]) -> Vec<u8> {
        if self.is_bzip2 {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            return encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap();
        }
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    }
}

#[derive(Debug)]
enum Step {
    Line,
    Rotate,
    Open,
    Create(String),
    Rename(String, String),
    Delete(String),
    /// A generation passes out of those that are kept.
    Expire(usize, Vec<String>),
    /// Some of the bytes go over, or all that are left.
    Copy {
        to: String,
        is_last: bool,
    },
    Truncate {
        copy: String,
    },
    Pack {
        from: String,
        to: String,
        is_last: bool,
    },
    Shifted,
}

pub struct Logger {
    pub stem: &'static str,
    pub scheme: Scheme,
    pub wakes: Duration,
    pub is_stopped: bool,
    steps: VecDeque<Step>,
    file: Option<Shared>,
    /// The second half of a line.
    unwritten: Vec<u8>,
    rotations: usize,
    /// The generation that is being written.
    pub generation: usize,
    /// The generation of each line.
    pub lines: Vec<usize>,
    pub banners: usize,
    /// So many generations were deleted for their age.
    pub expired: usize,
    /// Lines that were written between a copy and its truncation.
    pub truncated: BTreeSet<usize>,
    /// Generations that it left under a temporary name, which is never deleted.
    pub stranded: BTreeSet<usize>,
    /// Generations that for a moment had nothing whole but their banner.
    pub begun_slowly: BTreeSet<usize>,
    /// It died as it raised its numbers, so one is missing for good.
    pub has_skipped_number: bool,
    /// It died between the renames of a generation's two forms, so their numbers differ for good.
    pub has_parted_twins: bool,
    /// It paused between a copy and its truncation, or died with a file in two forms.
    pub has_left_copy: bool,
    is_shifting: bool,
    is_copying: bool,
}

impl Logger {
    pub fn new(stem: &'static str, rng: &mut Rng) -> Self {
        let (wakes, is_stopped, file, unwritten, rotations, generation, lines, banners) =
            Default::default();
        let (expired, truncated, has_skipped_number, has_left_copy, is_shifting, is_copying) =
            Default::default();
        let (stranded, begun_slowly, has_parted_twins) = Default::default();
        let (scheme, steps) = (Scheme::random(stem, rng), [Step::Open].into());
        Self {
            stem,
            scheme,
            wakes,
            is_stopped,
            steps,
            file,
            unwritten,
            rotations,
            generation,
            lines,
            banners,
            expired,
            truncated,
            stranded,
            begun_slowly,
            has_skipped_number,
            has_parted_twins,
            has_left_copy,
            is_shifting,
            is_copying,
        }
    }

    pub fn step(&mut self, disk: &mut Disk, rng: &mut Rng) {
        if !self.unwritten.is_empty() {
            let half = std::mem::take(&mut self.unwritten);
            disk.edit(self.file.as_ref().unwrap(), |bytes| bytes.extend(half));
        } else if let Some(step) = self.steps.pop_front() {
            self.take(step, disk, rng);
        } else if self.is_stopped || self.lines.len() > 100 {
            self.wakes = Duration::MAX;
            return;
        } else {
            self.steps.extend((0..rng.usize(..8)).map(|_| Step::Line).chain([Step::Rotate]));
        }

        let pause = match rng.u8(..100) {
            ..60 => Duration::from_micros(rng.u64(30..2000)),
            60..97 => Duration::from_millis(rng.u64(2..300)),
            _ => Duration::from_millis(rng.u64(300..8000)),
        };
        self.wakes = disk.now + pause;
        let dies = self.unwritten.is_empty() && rng.u8(..80) == 0;
        self.has_left_copy |= self.is_copying && (dies || pause > Duration::from_millis(400));
        if dies {
            disk.tell(format!("{} dies", self.stem));
            let is_temporary = |step: &Step| matches!(step, Step::Delete(name) if name.ends_with(".tmp") && disk.names.contains_key(&PathBuf::from(name)));
            self.stranded.extend(
                self.steps.iter().any(is_temporary).then_some(self.rotations.saturating_sub(1)),
            );
            self.has_left_copy |= self.steps.iter().any(|step| matches!(step, Step::Delete(_)));
            if let Some(Step::Rename(from, to)) = self.steps.front() {
                let exists = |name: &str| disk.names.contains_key(&PathBuf::from(name));
                let input = to.strip_suffix(self.scheme.ending());
                self.has_parted_twins |=
                    self.is_shifting && exists(from) && input.is_some_and(exists);
            }
            self.has_skipped_number |= std::mem::take(&mut self.is_shifting);
            (self.steps, self.is_copying) = ([Step::Open].into(), false);
        }
    }

    fn take(&mut self, step: Step, disk: &mut Disk, rng: &mut Rng) {
        if !matches!(step, Step::Line | Step::Rotate | Step::Shifted) {
            disk.tell(format!("{} {step:?}", self.stem));
        }
        match step {
            Step::Line => self.write_line(disk, rng),
            Step::Rotate
                if self.scheme.packing == Packing::FromTemporary
                    && lock(self.file.as_ref().unwrap()).bytes.is_empty() => {}
            Step::Rotate => self.plan_rotation(disk, rng),
            Step::Open => {
                self.file = Some(disk.open_or_create(&self.scheme.live));
                self.generation = self.rotations;
            }
            Step::Create(name) => _ = disk.open_or_create(name.as_ref()),
            Step::Rename(from, to) => {
                let exists = |name: &String| disk.names.contains_key(&PathBuf::from(name));
                if self.is_shifting && exists(&from) && exists(&to) {
                    self.expired = self.expired.max(self.rotations);
                }
                self.rotations += usize::from(*from == *self.scheme.live);
                disk.rename(from.as_ref(), to.as_ref());
            }
            Step::Delete(name) => disk.delete(name.as_ref()),
            Step::Expire(count, names) => {
                names.iter().for_each(|name| disk.delete(name.as_ref()));
                self.expired = self.expired.max(count);
            }
            Step::Shifted => self.is_shifting = false,
            Step::Copy { to, is_last } => {
                self.is_copying = true;
                let all = lock(self.file.as_ref().unwrap()).bytes.clone();
                let end = if is_last { all.len() } else { rng.usize(..=all.len()) };
                let copy = disk.open_or_create(to.as_ref());
                disk.edit(&copy, |bytes| *bytes = all[..end].into());
            }
            Step::Truncate { copy } => {
                let (file, copied) = (
                    self.file.as_ref().unwrap(),
                    lock(&disk.names[&PathBuf::from(copy)]).bytes.len(),
                );
                let lost = lock(file).bytes[copied..].split(|byte| *byte == b'\n').count() - 1;
                self.truncated.extend(self.lines.len().saturating_sub(lost)..self.lines.len());
                disk.edit(file, Vec::clear);
                self.rotations += 1;
                (self.generation, self.is_copying) = (self.rotations, false);
            }
            Step::Pack { from, to, is_last } => {
                let Some(plain) = disk.names.get(&PathBuf::from(from)).cloned() else { return };
                let all = self.scheme.pack(&lock(&plain).bytes);
                let time = lock(&plain).stat.version.modified;
                let end = if is_last { all.len() } else { rng.usize(10..all.len()) };
                let packed = disk.open_or_create(to.as_ref());
                disk.edit(&packed, |bytes| *bytes = all[..end].into());
                if is_last && self.scheme.keeps_time {
                    disk.set_time(&packed, time);
                }
            }
        }
    }

    fn write_line(&mut self, disk: &mut Disk, rng: &mut Rng) {
        let file = self.file.as_ref().unwrap();
        let mut text = String::new();
        if self.scheme.has_banner && lock(file).bytes.is_empty() {
            text = format!("{} started\n", self.stem);
            self.banners += 1;
        }
        let padding = if rng.u8(..4) == 0 { rng.usize(..3000) } else { rng.usize(..20) };
        text += &format!("{} {} {}\n", self.stem, self.lines.len(), "x".repeat(padding));
        disk.tell(format!("{} writes line {}, {} bytes", self.stem, self.lines.len(), text.len()));
        self.lines.push(self.generation);

        let cut = if rng.u8(..8) == 0 { rng.usize(1..text.len()) } else { text.len() };
        self.begun_slowly
            .extend((cut < text.len() && lock(file).bytes.is_empty()).then_some(self.generation));
        disk.edit(file, |bytes| bytes.extend(&text.as_bytes()[..cut]));
        self.unwritten = text.as_bytes()[cut..].into();
    }

    fn plan_rotation(&mut self, disk: &Disk, rng: &mut Rng) {
        let (scheme, steps) = (&self.scheme, &mut self.steps);
        let counts_down = scheme.stamp == Stamp::CountDown;
        let forms = |number| {
            ["".into(), scheme.ending().into(), format!("{}.tmp", scheme.ending())]
                .map(|ending| scheme.name(number) + &ending)
        };
        let exists = |name: &String| disk.names.contains_key(&PathBuf::from(name));
        let pack = |steps: &mut VecDeque<_>, from: String, name: String| {
            let packed = name + scheme.ending();
            let to = if scheme.packing == Packing::ToTemporary {
                format!("{packed}.tmp")
            } else {
                packed.clone()
            };
            steps.push_back(Step::Create(to.clone()));
            steps.extend([false, true].map(|is_last| Step::Pack {
                from: from.clone(),
                to: to.clone(),
                is_last,
            }));
            steps.extend((to != packed).then_some(Step::Rename(to, packed)));
            steps.push_back(Step::Delete(from));
        };

        let previous = if counts_down { Some(0) } else { self.rotations.checked_sub(1) };
        if let Some(name) = previous
            .map(|number| scheme.name(number))
            .filter(exists)
            .filter(|_| scheme.packing == Packing::AtNextRotation)
        {
            pack(steps, name.clone(), name);
            steps.push_back(Step::Line);
        }
        if let Some(oldest) = self.rotations.checked_sub(scheme.kept) {
            // A rotation that was begun again may have left an even later one in the last place.
            let count =
                if counts_down && self.has_skipped_number { self.rotations } else { oldest + 1 };
            steps.push_back(Step::Expire(
                count,
                forms(if counts_down { scheme.kept - 1 } else { oldest }).into(),
            ));
        }
        if counts_down {
            self.is_shifting = true;
            for number in (0..scheme.kept.min(self.rotations + 30) - 1).rev() {
                let is_used = |from: &String| {
                    exists(from) || (number == 0 && from.ends_with(scheme.ending()))
                };
                steps.extend(
                    forms(number)
                        .into_iter()
                        .zip(forms(number + 1))
                        .filter(|(from, _)| is_used(from))
                        .map(|(from, to)| Step::Rename(from, to)),
                );
            }
        }

        let (live, name) = (
            scheme.live.to_str().unwrap().to_owned(),
            scheme.name(if counts_down { 0 } else { self.rotations }),
        );
        let first_name = match scheme.packing {
            Packing::FromTemporary => {
                format!("{name}{}.tmp", 100_000_000 + disk.now.as_micros() % 1_000_000_000)
            }
            _ => name.clone(),
        };
        let late_lines = (0..rng.usize(..3)).map(|_| Step::Line);
        match scheme.style {
            Style::Rename => steps.extend([Step::Rename(live, first_name.clone()), Step::Open]),
            Style::RenameAndSignal => {
                steps.extend([Step::Rename(live.clone(), first_name.clone()), Step::Create(live)]);
                steps.extend(late_lines.chain([Step::Open]));
            }
            Style::CopyAndTruncate => {
                steps.extend(
                    [false, true].map(|is_last| Step::Copy { to: first_name.clone(), is_last }),
                );
                steps.extend(
                    late_lines.skip(1).chain([Step::Truncate { copy: first_name.clone() }]),
                );
            }
        }
        steps.push_back(Step::Shifted);
        if !matches!(scheme.packing, Packing::None | Packing::AtNextRotation) {
            steps.extend((0..rng.usize(..2)).map(|_| Step::Line));
            pack(steps, first_name, name);
        }
    }
}
