//! Finds statements and definitions in C that follows Linux's coding style.

use std::ops::Range;

use anyhow::{Result, bail};

/// A text, with what is needed to find its statements. All ranges are of lines.
pub struct Source {
    /// The lines without their comments and the contents of their strings.
    code: Vec<String>,
    is_comment: Vec<bool>,
    /// Whether a line goes on with the statement of the line before.
    continues: Vec<bool>,
    /// The braces that are open before each line, and after the last.
    depth: Vec<i32>,
}

pub fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

fn without_comments(text: &str) -> String {
    let mut code = String::new();
    let mut rest = text;

    while let Some(c) = rest.chars().next() {
        let hidden = if rest.starts_with("/*") {
            rest.find("*/").map_or(rest.len(), |end| end + 2)
        } else if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if c == '"' || c == '\'' {
            code.push_str("\"\"");
            literal_length(rest, c)
        } else {
            code.push(c);
            rest = &rest[c.len_utf8()..];
            continue;
        };
        code.extend(rest[..hidden].matches('\n'));
        rest = &rest[hidden..];
    }
    code
}

fn literal_length(text: &str, quote: char) -> usize {
    let mut escaped = false;

    for (at, c) in text.char_indices().skip(1) {
        if (c == quote && !escaped) || c == '\n' {
            return at + 1;
        }
        escaped = c == '\\' && !escaped;
    }
    text.len()
}

fn balance(line: &str, open: char, close: char) -> i32 {
    line.matches(open).count() as i32 - line.matches(close).count() as i32
}

impl Source {
    pub fn new(text: &str) -> Self {
        let code: Vec<String> = without_comments(text)
            .lines()
            .map(|line| line.trim_end().to_owned())
            .collect();
        let is_comment = (text.lines().zip(&code))
            .map(|(line, code)| code.is_empty() && !line.is_empty())
            .collect();
        let (mut continues, mut depth) = (vec![false], vec![0]);
        let (mut parentheses, mut braces, mut in_macro) = (0, 0, false);

        for line in &code {
            if in_macro || line.starts_with('#') {
                in_macro = line.ends_with('\\');
                continues.push(in_macro);
            } else {
                let is_label = line.trim_start().starts_with("case ") || !line.contains(' ');
                parentheses += balance(line, '(', ')');
                braces += balance(line, '{', '}');
                continues.push(
                    parentheses > 0
                        || line.ends_with(['&', '|', '=', '?', '+', '-', '*'])
                        || (line.ends_with(':') && !is_label),
                );
            }
            depth.push(braces);
        }
        Self {
            code,
            is_comment,
            continues,
            depth,
        }
    }

    pub fn lines(&self) -> &[String] {
        &self.code
    }

    fn line(&self, at: usize) -> &str {
        self.code.get(at).map_or("", |line| line.trim_start())
    }

    fn indent(&self, at: usize) -> usize {
        self.code.get(at).map_or(0, String::len) - self.line(at).len()
    }

    /// The lines of the simple statement, condition or signature that has the line `at`.
    fn head(&self, at: usize) -> Range<usize> {
        let start = (0..=at).rfind(|&i| !self.continues[i]).unwrap_or(0);
        let end = (at + 1..self.code.len()).find(|&i| !self.continues[i]);
        start..end.unwrap_or(self.code.len())
    }

    /// Whether the statement after `head` is its body, without braces.
    fn governs_next(&self, head: &Range<usize>) -> bool {
        let last = self.line(head.end - 1);
        (last.ends_with(')') || last == "else")
            && !self.line(head.start).starts_with('#')
            && self.indent(head.end) > self.indent(head.start)
    }

    fn end(&self, start: usize) -> usize {
        let head = self.head(start);
        if self.governs_next(&head) {
            return self.end(head.end);
        }
        let from = head.end + usize::from(self.line(head.end) == "{");
        (from..self.code.len())
            .find(|&i| self.depth[i] <= self.depth[start])
            .unwrap_or(self.code.len())
    }

    fn with_comment(&self, lines: Range<usize>) -> Range<usize> {
        let above = (0..lines.start).rev().take_while(|&i| self.is_comment[i]);
        match above.last() {
            // The comment at the top is the file's own.
            Some(0) if self.indent(lines.start) == 0 => lines,
            first => first.unwrap_or(lines.start)..lines.end,
        }
    }

    /// What must go for the line `at` to go: its statement or definition, with the comment
    /// above and with any `if` or loop that has nothing else to do.
    ///
    /// It refuses where the rest might still be needed, so that no safeguard is lost unseen.
    pub fn statement(&self, at: usize, word: &str) -> Result<Range<usize>> {
        let mut head = self.head(at);
        let text = self.code[head.clone()].join(" ");

        if text.contains("||") || text.contains(&format!("!{word}")) {
            bail!("it may matter without {word} too");
        }
        while head.start > 0 && self.governs_next(&self.head(head.start - 1)) {
            head = self.head(head.start - 1);
        }
        let end = self.end(head.start);
        if (head.start..=end).any(|i| {
            self.indent(i) == self.indent(head.start)
                && identifiers(self.line(i)).next() == Some("else")
        }) {
            bail!("it is one branch of several");
        }
        Ok(self.with_comment(head.start..end))
    }

    /// The definitions and declarations outside any function.
    pub fn definitions(&self) -> Vec<Definition> {
        let mut found = Vec::new();
        let mut at = 0;

        while at < self.code.len() {
            if self.line(at).is_empty() {
                at += 1;
                continue;
            }
            let head = self.code[self.head(at)].join(" ");
            let end = self.end(at);
            found.extend(name_in(&head).map(|name| Definition {
                name: name.to_owned(),
                is_private: head.starts_with("static ")
                    || head.starts_with('#')
                    || (head.starts_with("struct ") && identifiers(&head).count() == 2),
                lines: self.with_comment(at..end),
            }));
            at = end;
        }
        found
    }
}

pub struct Definition {
    pub name: String,
    /// In a `.c` file, no other file can use it.
    pub is_private: bool,
    pub lines: Range<usize>,
}

fn name_in(head: &str) -> Option<&str> {
    if head.starts_with('#') {
        return identifiers(head.strip_prefix("#define")?).next();
    }
    let cut = head.find(['(', '=', '[', '{', ';'])?;
    let is_attribute = |word: &&str| !head[cut..].starts_with('(') && word.starts_with("__");
    let name = identifiers(&head[..cut])
        .filter(|word| !is_attribute(word))
        .last()?;

    if name.contains("_PER_CPU") {
        identifiers(head.split_once(',')?.1).next()
    } else if head.starts_with("enum ") && head[cut..].starts_with('{') {
        // Its values may be in use although its name is not.
        None
    } else {
        Some(name).filter(|name| name.contains(|c: char| c.is_ascii_lowercase()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
#define LIMIT 4

/* Says { why. */
static int helper(int a,
\t\t  int b)
{
\t/* Only then. */
\tif (a &&
\t    b)
\t\tlater(\"{\");
\tif (a || optional())
\t\tsafeguard();
\tif (b)
\t\tbranch();
\telse
\t\treturn 1;
}
static bool flag __read_mostly;
void exported(void);
";

    #[test]
    fn a_statement_goes_with_its_condition_and_comment() {
        let source = Source::new(TEXT);
        assert_eq!(source.statement(9, "later").unwrap(), 6..10);
        assert_eq!(source.statement(3, "helper").unwrap(), 2..17);
    }

    #[test]
    fn what_may_still_be_needed_is_refused() {
        let source = Source::new(TEXT);
        assert!(source.statement(10, "optional").is_err());
        assert!(source.statement(13, "branch").is_err());
    }

    #[test]
    fn definitions_are_named() {
        let found = Source::new(TEXT).definitions();
        let names: Vec<_> = found.iter().map(|d| (&*d.name, d.is_private)).collect();
        assert_eq!(
            names,
            [
                ("LIMIT", true),
                ("helper", true),
                ("flag", true),
                ("exported", false)
            ]
        );
    }
}
