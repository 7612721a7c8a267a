//! The three kinds of pattern in a plan: for words, for paths and for fragments of text.

use std::ops::Range;

/// Whether `pattern`, in which `*` stands for any characters, is all of `word`.
pub fn matches_word(pattern: &str, word: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == word;
    };
    word.strip_prefix(first).is_some_and(|tail| {
        (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|end| matches_word(rest, end)))
    })
}

/// Whether `pattern` is the end of `path`. One that ends in a slash is a folder above it.
pub fn matches_path(pattern: &str, path: &str) -> bool {
    let wanted: Vec<_> = pattern.split_terminator('/').collect();
    let parts: Vec<_> = path.split('/').collect();
    let fits = |run: &[&str]| wanted.iter().zip(run).all(|(w, p)| matches_word(w, p));

    if pattern.ends_with('/') {
        parts[..parts.len() - 1].windows(wanted.len()).any(fits)
    } else {
        parts.windows(wanted.len()).next_back().is_some_and(fits)
    }
}

/// Where `text` has `fragment`, however it is wrapped. `...` stands for as little text as will do.
pub fn find_fragment(fragment: &str, text: &str) -> Vec<Range<usize>> {
    let words: Vec<_> = fragment.split_whitespace().collect();
    let Some(first) = words.first() else {
        return Vec::new();
    };
    text.match_indices(first)
        .filter_map(|(start, _)| Some(start..end_of(&words, text, start)?))
        .collect()
}

fn end_of(words: &[&str], text: &str, at: usize) -> Option<usize> {
    match words {
        [] => Some(at),
        ["...", rest @ ..] => text[at..]
            .match_indices(rest.first()?)
            .find_map(|(skipped, _)| end_of(rest, text, at + skipped)),
        [word, rest @ ..] => {
            let after = text[at..].trim_start().strip_prefix(word)?;
            end_of(rest, text, text.len() - after.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_matched_from_its_end() {
        assert!(matches_path("core/*.c", "mm/ptlocal/core/fill.c"));
        assert!(matches_path("mm/ptlocal/", "mm/ptlocal/core/fill.c"));
        assert!(!matches_path("ptlocal/*.c", "mm/ptlocal/core/fill.c"));
        assert!(!matches_path("fill.c", "mm/ptlocal/core/refill.c"));
    }

    #[test]
    fn a_fragment_is_found_however_it_is_wrapped() {
        let text = "if (a &&\n    b) {\n\tc();\n}\nd();\n}";
        let found = find_fragment("a && b) { ... }", text);
        assert_eq!(found.len(), 1);
        assert_eq!(&text[found[0].clone()], "a &&\n    b) {\n\tc();\n}");
        assert!(find_fragment("a || b", text).is_empty());
    }
}
