//! Takes lines out of a text, and tidies what is left.

use std::ops::Range;

use crate::source::{Source, identifiers};

pub fn without_lines(text: &str, gone: &[Range<usize>]) -> String {
    text.split_inclusive('\n')
        .enumerate()
        .filter(|(at, _)| !gone.iter().any(|range| range.contains(at)))
        .map(|(_, line)| line)
        .collect()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The section, list item or paragraph that has the line `at`, with all that is indented under it.
pub fn passage(text: &str, at: usize) -> Range<usize> {
    let lines: Vec<_> = text.lines().collect();
    let is_heading = |i: usize| lines.get(i + 1).is_some_and(|l| l.starts_with("==="));
    let starts =
        |i: usize| i == 0 || lines[i - 1].is_empty() || lines[i].trim_start().starts_with("- ");
    let start = (0..=at).rfind(|&i| starts(i)).unwrap_or(0);
    let end = (start + 1..lines.len()).find(|&i| {
        if is_heading(start) {
            is_heading(i)
        } else {
            starts(i) && !lines[i].is_empty() && indent(lines[i]) <= indent(lines[start])
        }
    });
    let end = end.unwrap_or(lines.len());
    start..end - usize::from(lines[end - 1].is_empty())
}

/// Conditionals with nothing in them, and headings in comments with nothing under them.
fn empty_frames(lines: &[&str]) -> Vec<Range<usize>> {
    let is_heading = |at: usize| {
        at > 1 && lines[at].starts_with("/* ") && lines.get(at + 1).is_some_and(|l| l.is_empty())
    };
    let mut found = Vec::new();

    for (at, line) in lines.iter().enumerate() {
        let next = (at + 1..lines.len())
            .find(|&i| !lines[i].is_empty() && !lines[i].starts_with("#else"))
            .unwrap_or(at);
        if line.starts_with("#if") && lines[next].starts_with("#endif") {
            found.push(at..next + 1);
        } else if is_heading(at) && (is_heading(next) || lines[next].starts_with("#endif")) {
            found.push(at..at + 1);
        }
    }
    found
}

/// The lines of kernel-doc for members that a structure does not have.
fn stale_members(text: &str, lines: &[&str]) -> Vec<Range<usize>> {
    let source = Source::new(text);
    let mut found = Vec::new();

    for definition in source.definitions() {
        let range = definition.lines;
        if !lines[range.clone()].contains(&&*format!("struct {} {{", definition.name)) {
            continue;
        }
        let body = source.lines()[range.clone()].join(" ");
        for at in range {
            let member = lines[at]
                .strip_prefix(" * @")
                .and_then(|l| l.split_once(':'));
            if member.is_some_and(|(name, _)| identifiers(&body).all(|word| word != name)) {
                let more = lines[at + 1..].iter().take_while(|l| l.starts_with(" *\t"));
                found.push(at..at + 1 + more.count());
            }
        }
    }
    found
}

pub fn tidy_c(text: &str) -> String {
    let mut text = text.to_owned();

    loop {
        let lines: Vec<_> = text.lines().collect();
        let gone = [empty_frames(&lines), stale_members(&text, &lines)].concat();
        if gone.is_empty() {
            return tidy_blank_lines(&text);
        }
        text = without_lines(&text, &gone);
    }
}

pub fn tidy_blank_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    let mut tidy = String::new();

    for (at, line) in lines.iter().enumerate() {
        let next = lines.get(at + 1).map_or("", |next| next.trim_start());
        let needless = next.is_empty() || next.starts_with('}') || tidy.ends_with("{\n");
        if !line.is_empty() || !needless {
            tidy.extend([line, "\n"]);
        }
    }
    tidy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_takes_what_is_under_it() {
        let text = "One\n===\n\nterm\n\tfirst\n\n\tsecond\n\n- a\n  b\n- c\n\nTwo\n===\n";
        assert_eq!(passage(text, 0), 0..11);
        assert_eq!(passage(text, 3), 3..7);
        assert_eq!(passage(text, 9), 8..10);
    }

    #[test]
    fn what_described_the_missing_code_goes() {
        let kept = "int x;\n\n/**\n * struct s - it\n * @a: one\n */\nstruct s {\n\tint a;\n};\n";
        let text = kept.replace(" */\n", " * @b: two\n *\tmore\n */\n");
        assert_eq!(tidy_c(&(text + "\n#ifdef A\n\n#else\n#endif\n")), kept);
    }
}
