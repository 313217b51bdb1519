//! What names say of generations: which are presumed, the shapes that are learned, and their order.

use super::snapshot::Found;
use regex_lite::Regex;
use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// What a compressor adds to a name, while it works or for good.
const ENDINGS: [&str; 13] = [
    ".tmp", ".gz", ".zst", ".xz", ".bz2", ".lz4", ".lz", ".lzma", ".lzo", ".zip", ".7z", ".br",
    ".Z",
];

/// So many digits are a date or a time, such as 203001, and fewer a count.
const DATE: usize = 6;

/// What may differ between the names of two generations.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let ids = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(\b|[0-9])[0-9a-f]{8,}\b";
    let days =
        "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*";
    Regex::new(&format!(r"{ids}|[0-9]+|\b([a-z]|[AP]M)\b|{days}")).expect("it is well formed")
});

pub fn own_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn bare(mut name: &str) -> &str {
    while let Some(shorter) = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)) {
        name = shorter;
    }
    name
}

pub fn stem(name: &str) -> &str {
    name.rfind('.').filter(|dot| *dot > 0).map_or(name, |dot| &name[..dot])
}

pub fn is_packed_name(path: &Path) -> bool {
    ENDINGS[1..].iter().any(|ending| own_name(path).ends_with(ending))
}

pub fn is_temporary(path: &Path) -> bool {
    own_name(path).ends_with(".tmp")
}

/// Whether they are named as two forms of one file.
pub fn are_twins(one: &Path, other: &Path) -> bool {
    one != other && bare(&own_name(one)) == bare(&own_name(other))
}

/// Whether a compressor may have given it its name.
pub fn has_ending(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| own_name(path).ends_with(ending))
}

/// The names of the other forms of a file.
pub fn twins(path: &Path) -> impl Iterator<Item = PathBuf> {
    let bare = bare(&own_name(path)).to_owned();
    let all = ENDINGS
        .into_iter()
        .chain([""])
        .map(move |ending| path.with_file_name(format!("{bare}{ending}")));
    all.filter(move |twin| twin != path)
}

/// The starts of a name that another could have as its stem, longest first.
pub fn stems(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices(|each: char| !each.is_alphanumeric()).map(|(at, _)| &name[..at])
}

/// Whether it is named after the source.
pub fn is_kin(path: &Path, source: &Path) -> bool {
    stems(&own_name(path)).any(|start| start == stem(&own_name(source)))
}

fn is_stamp(text: &str) -> bool {
    let fits = |each: char| each.is_ascii_digit() || ".-_:T".contains(each);
    text.starts_with(|first: char| first.is_ascii_digit()) && text.chars().all(fits)
}

/// The sources that a name may be a generation of, by a number or date that it adds to theirs:
/// `app.log.1`, `app.log-20300131.gz`, `app.1.log`, `app-2030-01-31.log`. Only if `is_lax`, `data-2.csv` too.
pub fn origins(path: &Path, is_lax: bool) -> Vec<PathBuf> {
    let own = path.file_name().unwrap_or_default().as_encoded_bytes();
    // One character for each byte, so that places in it are places in a name that is not UTF-8.
    let name: String =
        own.iter().map(|byte| if byte.is_ascii() { *byte as char } else { '?' }).collect();
    let name = bare(&name);
    let dot = name.rfind('.').unwrap_or(name.len());
    let origin = |(at, separator): (usize, &str)| {
        if is_stamp(&name[at + 1..]) {
            return Some(own[..at].to_vec());
        }
        let inner = name.get(at + 1..dot).filter(|inner| is_stamp(inner))?;
        let is_clear =
            is_lax || separator == "." || inner.matches(char::is_numeric).count() >= DATE;
        is_clear.then(|| [&own[..at], &own[dot..name.len()]].concat())
    };
    let origins = name.match_indices(['.', '-', '_']).filter(|(at, _)| *at > 0).filter_map(origin);
    origins
        .map(|own| {
            path.with_file_name(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(
                own,
            ))
        })
        .collect()
}

/// A name with a mark for each part that may vary, but for those that start within `fixed`.
fn mask(name: &str, fixed: &Range<usize>) -> String {
    let masked = VARYING.replace_all(name, |part: &regex_lite::Captures<'_>| match part.get(0) {
        Some(part) if fixed.contains(&part.start()) => part.as_str().to_owned(),
        Some(part) if part.len() >= DATE && !part.as_str().starts_with(char::is_uppercase) => {
            "{time}".into()
        }
        _ => "{count}".into(),
    });
    masked.into()
}

/// Where a generation's name has that of its source, which is known under these names.
fn inherited(name: &str, sources: &[&Path]) -> Range<usize> {
    let place = |part: &str| name.find(part).map(|at| at..at + part.len());
    let places = sources
        .iter()
        .map(|source| own_name(source))
        .filter_map(|own| place(&own).or(place(stem(&own))));
    places.max_by_key(Range::len).unwrap_or_default()
}

/// The shape of a generation's path. Only what rotation has added varies.
pub fn shape(path: &Path, sources: &[&Path]) -> PathBuf {
    let name = own_name(path);
    path.with_file_name(mask(bare(&name), &inherited(bare(&name), sources)))
}

/// The shapes that a path fits, the narrowest first.
pub fn shapes(path: &Path) -> Vec<PathBuf> {
    let name = own_name(path);
    let starts: Vec<_> = VARYING.find_iter(bare(&name)).map(|part| part.start()).take(16).collect();
    let fixed = (1..=starts.len()).rev().flat_map(|count| starts.windows(count));
    let fixed = fixed.map(|starts| starts[0]..starts[starts.len() - 1] + 1).chain(Some(0..0));
    fixed.map(|fixed| path.with_file_name(mask(bare(&name), &fixed))).collect()
}

/// The numbers that rotation has added to a name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(Vec<u128>);

impl Stamp {
    pub fn of(path: &Path, sources: &[&Path]) -> Self {
        let name = own_name(path);
        let own = inherited(&name, sources);
        let added = VARYING.find_iter(bare(&name)).filter(|part| !own.contains(&part.start()));
        Self(
            added.map(|part| part.as_str().parse().ok()).collect::<Option<_>>().unwrap_or_default(),
        )
    }

    pub fn count(&self) -> Option<u128> {
        self.0.first().copied().filter(|count| self.0.len() == 1 && *count < 100_000)
    }

    /// Whether it starts with its year or its second, so that it sorts.
    fn is_date(&self) -> bool {
        let starts_so = |first: &u128| {
            let digits = first.to_string();
            let has_month = digits.get(4..6).is_none_or(|month| month <= "12");
            *first >= 1_000_000_000 || (*first >= 2000 && digits.starts_with("20") && has_month)
        };
        self.count().is_none() && self.0.first().is_some_and(starts_so)
    }
}

/// Oldest first, by their times, unless dates say it better, or counts that lead away from `newest_known`.
pub fn sort(files: &mut [(&Found, Stamp, usize)], newest_known: Option<u128>) {
    files.sort_by(|a, b| (a.0.stat.version.modified, &b.1).cmp(&(b.0.stat.version.modified, &a.1)));
    let is_rising = files.first().is_some_and(|file| file.1.count() > newest_known);
    let distance = |stamp: &Stamp| match is_rising {
        true => stamp.count()?.checked_sub(newest_known?),
        false => newest_known?.checked_sub(stamp.count()?),
    };
    let distances: Option<std::collections::BTreeSet<_>> =
        files.iter().map(|file| distance(&file.1)).collect();
    if files.iter().all(|file| file.1.is_date()) {
        files.sort_by(|a, b| a.1.cmp(&b.1));
    } else if distances.is_some_and(|all| all.into_iter().eq(1..=files.len() as u128)) {
        files.sort_by_key(|file| distance(&file.1));
    }
}

#[test]
fn any_name_has_shorter_origins_and_fits_its_own_shape() {
    use std::os::unix::ffi::OsStrExt;
    let pieces: Vec<_> = b"app|.|-|_|1|20300131|.gz|.log|.tmp|\xff|\xc3\xa9|Jan|T"
        .split(|byte| *byte == b'|')
        .collect();
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut name = b"/logs/x".to_vec();
        (0..rng.usize(..8)).for_each(|_| name.extend(pieces[rng.usize(..pieces.len())]));
        let path = Path::new(std::ffi::OsStr::from_bytes(&name));
        assert!(origins(path, true).iter().all(|origin| origin.as_os_str().len() < name.len()));
        assert!(shapes(path).contains(&shape(path, &[])), "{path:?}");
    }
}
