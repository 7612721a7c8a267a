//! Takes out what nothing uses yet, so that it arrives with its first user without a rule.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::pattern::matches_path;
use crate::source::{Definition, Source, identifiers};
use crate::text::without_lines;
use crate::tree::{File, Tree, is_c};

/// What a C file offers for removal, and the names that it uses apart from defining them.
struct Names {
    text: String,
    defined: Vec<Definition>,
    used: HashSet<String>,
}

impl Names {
    fn new(path: &str, file: &File, text: String) -> Self {
        let source = Source::new(&text);
        let mut defined = source.definitions();
        let mut used = HashSet::new();

        defined.retain(|d| file.is_ours && (d.is_private || path.ends_with(".h")));
        for (at, line) in source.lines().iter().enumerate() {
            let within = defined.iter().find(|d| d.lines.contains(&at));
            // A member is no use of a function with the same name.
            let line = line.replace("->", " member_").replace('.', " member_");
            let others = identifiers(&line).filter(|&word| within.is_none_or(|d| d.name != word));
            used.extend(others.map(str::to_owned));
        }
        Self {
            text,
            defined,
            used,
        }
    }
}

pub struct Sweeper {
    /// The paths of all files of ours.
    ours: Vec<String>,
    /// The patterns of the files that stay whole.
    whole: Vec<String>,
    names: HashMap<String, Names>,
    /// What seems unused even in the finished tree, and so is used in a way that is not seen here.
    exempt: HashSet<(String, String)>,
}

impl Sweeper {
    pub fn new(finished: &Tree, whole: Vec<String>) -> Self {
        let mut sweeper = Self {
            ours: (finished.iter())
                .filter(|(_, file)| file.is_ours)
                .map(|(path, _)| path.clone())
                .collect(),
            whole,
            names: HashMap::new(),
            exempt: HashSet::new(),
        };
        sweeper.read(finished);
        sweeper.exempt = (sweeper.unused().into_iter())
            .map(|(path, definition)| (path.to_owned(), definition.name.clone()))
            .collect();
        sweeper
    }

    fn read(&mut self, tree: &Tree) {
        self.names.retain(|path, _| tree.contains_key(path));
        for (path, file) in tree.iter().filter(|(path, _)| is_c(path)) {
            let text: String = file.changes().map(|piece| &*piece.now).collect();
            if self.names.get(path).is_none_or(|names| names.text != text) {
                self.names
                    .insert(path.clone(), Names::new(path, file, text));
            }
        }
    }

    fn unused(&self) -> Vec<(&str, &Definition)> {
        let mut found = Vec::new();

        for (path, own) in &self.names {
            if self.whole.iter().any(|pattern| matches_path(pattern, path)) {
                continue;
            }
            for definition in &own.defined {
                let uses = |names: &Names| names.used.contains(&definition.name);
                let is_used = uses(own) || (path.ends_with(".h") && self.names.values().any(uses));
                if !is_used
                    && !self
                        .exempt
                        .contains(&(path.clone(), definition.name.clone()))
                {
                    found.push((path.as_str(), definition));
                }
            }
        }
        found
    }

    /// Whether `line` of the file `path` includes or builds a file of ours that is not there yet.
    fn names_missing_file(&self, tree: &Tree, path: &str, line: &str) -> bool {
        let name = match line.strip_prefix("#include ") {
            Some(name) => name.trim_matches(['<', '>', '"']).to_owned(),
            None if path.contains("Makefile") && line.contains(".o") => {
                let object = line.split(".o").next().unwrap_or(line);
                format!("{}.c", object.rsplit([' ', '\t', ',']).next().unwrap_or(""))
            }
            None => return false,
        };
        let folder = Path::new(path).parent().unwrap_or(Path::new(""));
        let beside = folder.join(name.trim_start_matches("$(KVM)/"));
        let beside = beside.to_string_lossy();
        let is_meant = |other: &String| match name.rsplit_once("../") {
            Some((_, tail)) => matches_path(tail, other),
            None => *other == beside || other.ends_with(&format!("include/{name}")),
        };
        self.ours.iter().any(is_meant) && !tree.keys().any(is_meant)
    }

    fn sweep_lines(&self, tree: &mut Tree) {
        let before = tree.clone();

        for (path, file) in tree.iter_mut() {
            for piece in file.changes_mut() {
                piece.now = (piece.now.split_inclusive('\n'))
                    .filter(|line| !self.names_missing_file(&before, path, line.trim_end()))
                    .collect();
            }
        }
        // A file of Linux gets its #include with its first hook.
        tree.retain(|_, file| {
            let mut lines = file.changes().flat_map(|piece| piece.now.lines());
            file.is_ours || lines.any(|line| !line.is_empty() && !line.starts_with("#include"))
        });
    }

    pub fn sweep(&mut self, tree: &mut Tree) {
        self.sweep_lines(tree);
        loop {
            self.read(tree);
            let unused = self.unused();
            if unused.is_empty() {
                return;
            }
            for (path, file) in tree.iter_mut() {
                let own = unused.iter().filter(|(owner, _)| owner == path);
                let gone: Vec<_> = own.map(|(_, d)| d.lines.clone()).collect();
                if !gone.is_empty() {
                    *file = File::ours(without_lines(&file.text(), &gone));
                }
            }
        }
    }
}
