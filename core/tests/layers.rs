//! The core's files import each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each layer imports only from those before it.
const LAYERS: [&str; 21] = [
    "limits",
    "text",
    "error",
    "crc",
    "seed",
    "store",
    "format",
    "access",
    "together",
    "report",
    "stream",
    "copy",
    "flink",
    "checkpoint",
    "sink",
    "batch",
    "inspect",
    "repair",
    "conformance",
    "audit",
    "seatunnel",
];

/// A module's path from the root, or the path of an item.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    /// What its code names, as it is written.
    imports: Vec<Name>,
    /// What each `use` brings in, by its last part.
    aliases: BTreeMap<String, Name>,
}

struct Crate(BTreeMap<Name, Module>);

/// The paths in a `use` tree, such as `a::{b, c::{self, d}}`.
fn expand(tree: &str) -> Vec<Name> {
    let mut paths = Vec::new();
    let mut prefixes = vec![Name::new()];
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let mut path = prefixes.last().unwrap().clone();
        let before = path.len();
        let written = piece.trim_end_matches(['{', '}', ',']).split(" as ").next().unwrap();
        path.extend(written.split("::").map(str::trim).filter(|it| !it.is_empty()).map(Into::into));
        if piece.ends_with('{') {
            prefixes.push(path);
            continue;
        }
        if path.len() > before {
            path.retain(|part| part != "self");
            paths.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

fn parse(source: &str) -> Module {
    let source = source.split("#[cfg(test)]").next().unwrap();
    let source = source.replace("pub(in crate::stream)", "pub");
    let source = source.replace("pub(in crate::audit)", "pub");
    let lines = source.lines().filter(|line| !line.trim().starts_with("//"));
    let mut module = Module::default();
    let mut statement = String::new();
    for line in lines.map(str::trim) {
        let is_use = line.starts_with("use ") || line.starts_with("pub") && line.contains(" use ");
        if !is_use && statement.is_empty() {
            let words = line.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
            module.imports.extend(words.filter(|word| word.contains("::")).flat_map(expand));
            continue;
        }
        statement += line;
        let Some(whole) = statement.strip_suffix(';') else { continue };
        let (visibility, tree) = whole.split_once("use ").unwrap();
        for path in expand(tree) {
            module.aliases.insert(path.last().unwrap().clone(), path.clone());
            // A re-export is followed to its origin when something uses it.
            if visibility.is_empty() {
                module.imports.push(path);
            }
        }
        statement.clear();
    }
    module
}

impl Crate {
    fn read(&mut self, directory: &Path, parent: &Name) {
        for entry in directory.read_dir().unwrap() {
            let path = entry.unwrap().path();
            let own = path.file_stem().unwrap().to_str().unwrap();
            let mut name = parent.clone();
            if !matches!(own, "mod" | "lib") {
                name.push(own.into());
            }
            if path.is_dir() {
                self.read(&path, &name);
            } else {
                self.0.insert(name, parse(&std::fs::read_to_string(&path).unwrap()));
            }
        }
    }

    /// The file that defines what `path` names from the module `at`.
    fn origin(&self, at: &Name, path: &[String]) -> Name {
        let Some((first, rest)) = path.split_first() else { return at.clone() };
        let child = [&at[..], &path[..1]].concat();
        match (&**first, self.0[at].aliases.get(first)) {
            ("crate", _) => self.origin(&Name::new(), rest),
            ("super", _) => self.origin(&at[..at.len() - 1].into(), rest),
            _ if self.0.contains_key(&child) => self.origin(&child, rest),
            (_, Some(alias)) if alias[0] != *first => self.origin(at, &[alias, rest].concat()),
            _ => at.clone(),
        }
    }

    fn imports(&self) -> BTreeMap<&Name, BTreeSet<Name>> {
        let origins = |(name, module): (&Name, &Module)| {
            let origins = module.imports.iter().map(|path| self.origin(name, path));
            origins.filter(|origin| origin != name).collect()
        };
        self.0.iter().map(|entry| (entry.0, origins(entry))).collect()
    }

    fn imports_from_later_layers(&self) -> Vec<String> {
        let rank = |name: &Name| {
            let layer = name.first()?;
            Some(LAYERS.iter().position(|it| it == layer).expect("each module is in LAYERS"))
        };
        let mut faults = Vec::new();
        for (file, origins) in self.imports() {
            for origin in origins.iter().filter(|origin| rank(origin) > rank(file)) {
                faults.push(format!("{} imports {}", file.join("/"), origin.join("/")));
            }
        }
        faults
    }

    /// Takes away the files that lie on no circle, and gives the imports of the rest.
    fn circles(&self) -> Vec<String> {
        let mut left = self.imports();
        loop {
            let files: BTreeSet<Name> = left.keys().copied().cloned().collect();
            let imported: BTreeSet<Name> = left.values().flatten().cloned().collect();
            left.values_mut().for_each(|origins| origins.retain(|origin| files.contains(origin)));
            left.retain(|file, origins| !origins.is_empty() && imported.contains(*file));
            if left.len() == files.len() {
                break;
            }
        }
        let describe = |(file, origins): (&Name, BTreeSet<Name>)| {
            let origins: Vec<_> = origins.iter().map(|origin| origin.join("/")).collect();
            format!("{} imports {}", file.join("/"), origins.join(", "))
        };
        left.into_iter().map(describe).collect()
    }
}

fn the_core() -> Crate {
    let mut core = Crate(BTreeMap::new());
    core.read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Name::new());
    core
}

#[test]
fn each_layer_imports_only_earlier_ones() {
    let faults = the_core().imports_from_later_layers();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = the_core().circles();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn an_import_that_goes_back_is_found_through_a_re_export() {
    let files = [
        ("", ""),
        ("store", "use crate::{Error,\n stream::{self, Options}};"),
        ("stream", "pub use options::Options;"),
        ("stream/options", "fn new(store: &dyn crate::store::Store) {}"),
    ];
    let name = |path: &str| path.split_terminator('/').map(Into::into).collect();
    let sample = Crate(files.map(|(path, source)| (name(path), parse(source))).into());
    assert_eq!(
        sample.imports_from_later_layers(),
        ["store imports stream", "store imports stream/options"]
    );
    assert_eq!(sample.circles(), ["store imports stream/options", "stream/options imports store"]);
}
