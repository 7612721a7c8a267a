//! The files that ptlocal adds or changes, and how to take a patch back out of them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::pattern::{find_fragment, matches_path, matches_word};
use crate::plan::{Adds, Rule};
use crate::source::{Source, identifiers};
use crate::text::{passage, tidy_blank_lines, tidy_c, without_lines};

/// Some lines as Linux has them, and as they are now.
#[derive(Clone, Default, PartialEq)]
pub struct Piece {
    pub stock: String,
    pub now: String,
}

/// A file of ours is one piece. A file of Linux is its hooks and the lines between them.
#[derive(Clone, PartialEq)]
pub struct File {
    pub is_ours: bool,
    pub pieces: Vec<Piece>,
}

/// By path. A file leaves it when nothing of ptlocal is left there.
pub type Tree = BTreeMap<String, File>;

pub fn is_c(path: &str) -> bool {
    path.ends_with(".c") || path.ends_with(".h")
}

impl File {
    pub fn ours(now: String) -> Self {
        let stock = String::new();
        Self {
            is_ours: true,
            pieces: vec![Piece { stock, now }],
        }
    }

    /// From all lines of both versions, each after `=`, `-` or `+`.
    pub fn hooked(marked: &str) -> Self {
        let lines: Vec<_> = marked.split_inclusive('\n').collect();
        let side = |run: &[&str], other| {
            let own = run.iter().filter(|line| !line.starts_with(other));
            own.map(|line| &line[1..]).collect()
        };
        let pieces = lines
            .chunk_by(|a, b| a.starts_with('=') == b.starts_with('='))
            .map(|run| Piece {
                stock: side(run, '+'),
                now: side(run, '-'),
            });
        Self {
            is_ours: false,
            pieces: pieces.collect(),
        }
    }

    pub fn text(&self) -> String {
        self.pieces.iter().map(|piece| &*piece.now).collect()
    }

    pub fn stock(&self) -> Option<String> {
        (!self.is_ours).then(|| self.pieces.iter().map(|piece| &*piece.stock).collect())
    }

    pub fn changes(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(|piece| piece.now != piece.stock)
    }

    pub fn changes_mut(&mut self) -> impl Iterator<Item = &mut Piece> {
        self.pieces.iter_mut().filter(|p| p.now != p.stock)
    }

    pub fn tidy(&mut self, path: &str) {
        let is_ours = self.is_ours;
        for piece in self.changes_mut() {
            if is_ours && is_c(path) {
                piece.now = tidy_c(&piece.now);
            } else if is_ours {
                piece.now = tidy_blank_lines(&piece.now);
            } else if piece.now.trim().is_empty() {
                piece.now = piece.stock.clone();
            }
        }
    }
}

fn undo_code(piece: &mut Piece, pattern: &str) -> Result<usize> {
    let source = Source::new(&piece.now);
    let mut gone = Vec::new();

    for (at, line) in source.lines().iter().enumerate() {
        let Some(word) = identifiers(line).find(|word| matches_word(pattern, word)) else {
            continue;
        };
        if !piece.stock.is_empty() {
            piece.now = piece.stock.clone();
            return Ok(1);
        }
        if !gone.iter().any(|r: &std::ops::Range<_>| r.contains(&at)) {
            let lines = source.statement(at, word);
            gone.push(lines.with_context(|| format!("`{}` needs an edit", line.trim()))?);
        }
    }
    piece.now = without_lines(&piece.now, &gone);
    Ok(gone.len())
}

fn undo_text(piece: &mut Piece, phrase: &str) -> usize {
    let found = find_fragment(phrase, &piece.now);
    if let Some(first) = found.first() {
        let line = piece.now[..first.start].matches('\n').count();
        piece.now = without_lines(&piece.now, &[passage(&piece.now, line)]);
    }
    found.len()
}

fn undo_edit(piece: &mut Piece, before: &str, after: &str) -> usize {
    let found = find_fragment(after, &piece.now);
    if let Some(first) = found.first() {
        let (head, tail) = (&piece.now[..first.start], &piece.now[first.end..]);
        piece.now = match before.trim() {
            "" => format!("{}{tail}", head.trim_end()),
            before => format!("{head}{before}{tail}"),
        };
    }
    found.len()
}

/// Calls `undo` for each change in the rule's files, and adds up how many matches it finds.
fn count(
    tree: &mut Tree,
    rule: &Rule,
    undo: impl Fn(&mut Piece) -> Result<usize>,
) -> Result<usize> {
    let mut found = 0;

    for (path, file) in tree {
        if rule.paths.iter().any(|pattern| matches_path(pattern, path)) {
            for piece in file.changes_mut() {
                found += undo(piece).with_context(|| path.clone())?;
            }
        }
    }
    Ok(found)
}

/// Takes out what `rule` adds. Each part of it must find something.
pub fn undo(tree: &mut Tree, rule: &Rule) -> Result<()> {
    let once = |found, text: &str| {
        ensure!(found == 1, "`{}` is there {found} times", text.trim());
        Ok(())
    };

    for pattern in &rule.paths {
        let exists = tree.keys().any(|path| matches_path(pattern, path));
        ensure!(exists, "no file that is left for this patch is {pattern}");
    }
    match &rule.adds {
        Adds::File | Adds::Whole => {
            tree.retain(|path, _| !rule.paths.iter().any(|p| matches_path(p, path)));
            Ok(())
        }
        Adds::Code(words) => words.iter().try_for_each(|word| {
            let found = count(tree, rule, |piece| undo_code(piece, word))?;
            ensure!(found > 0, "no code that is left for this patch has {word}");
            Ok(())
        }),
        Adds::Text(phrase) => once(count(tree, rule, |p| Ok(undo_text(p, phrase)))?, phrase),
        Adds::Edit { before, after } => {
            let found = count(tree, rule, |piece| Ok(undo_edit(piece, before, after)))?;
            once(found, after)
        }
    }
}
