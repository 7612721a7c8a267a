//! Reads a `.plan` file. docs/internals/series.md describes the format.

use anyhow::{Context, Result, bail};

pub struct Patch {
    pub message: String,
    pub rules: Vec<Rule>,
    /// For tests/series/steps: an architecture, and arguments for the lab.
    pub checks: Vec<String>,
}

/// Something that a patch adds to the files that match `paths`.
pub struct Rule {
    /// The plan's file and line, for messages.
    pub place: String,
    pub paths: Vec<String>,
    pub adds: Adds,
}

pub enum Adds {
    /// All that no later patch adds.
    File,
    /// The same, including what nothing uses until later.
    Whole,
    /// The statements and definitions that have one of these words.
    Code(Vec<String>),
    /// The passage that has this phrase.
    Text(String),
    /// A change from one fragment to another.
    Edit { before: String, after: String },
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn parse_rule(keyword: &str, rest: &str, place: &str) -> Result<Rule> {
    let (paths, adds) = match (keyword, rest.split_once(": ")) {
        ("file", None) => (rest, Adds::File),
        ("whole", None) => (rest, Adds::Whole),
        ("code", Some((paths, wanted))) => (paths, Adds::Code(words(wanted))),
        ("text", Some((paths, phrase))) => (paths, Adds::Text(phrase.to_owned())),
        ("edit", None) => {
            let (before, after) = Default::default();
            (rest, Adds::Edit { before, after })
        }
        _ => bail!("this line is no rule"),
    };
    Ok(Rule {
        place: place.to_owned(),
        paths: words(paths),
        adds,
    })
}

fn parse_line(patches: &mut Vec<Patch>, line: &str, place: &str) -> Result<()> {
    let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));

    if keyword == "patch" {
        patches.push(Patch {
            message: format!("{rest}\n"),
            rules: Vec::new(),
            checks: Vec::new(),
        });
        return Ok(());
    }
    let patch = patches.last_mut().context("no patch has begun")?;
    if line.is_empty() || line.starts_with('\t') {
        patch.message.extend([line.get(1..).unwrap_or(""), "\n"]);
    } else if line.starts_with(['-', '+']) {
        let Some(Adds::Edit { before, after }) = patch.rules.last_mut().map(|r| &mut r.adds) else {
            bail!("this line belongs under an edit");
        };
        let side = if line.starts_with('-') { before } else { after };
        side.extend([&line[1..], "\n"]);
    } else if keyword == "check" {
        patch.checks.push(rest.to_owned());
    } else {
        patch.rules.push(parse_rule(keyword, rest, place)?);
    }
    Ok(())
}

/// The patches of the plan called `name`, without the lines for other versions than `linux`.
pub fn parse(name: &str, text: &str, linux: &str) -> Result<Vec<Patch>> {
    let mut patches = Vec::new();
    let mut skipping = false;

    for (number, mut line) in (1..).zip(text.lines()) {
        let place = format!("{name}:{number}");
        skipping &= line.starts_with(['-', '+']);
        if let Some((versions, rest)) = line.strip_prefix('[').and_then(|l| l.split_once("] ")) {
            skipping = !versions.split(' ').any(|version| version == linux);
            line = rest;
        }
        let is_remark = line.starts_with('#') || (line.is_empty() && patches.is_empty());
        if !skipping && !is_remark {
            parse_line(&mut patches, line, &place).context(place)?;
        }
    }
    for patch in &mut patches {
        patch.message = format!("{}\n", patch.message.trim_end());
        if !patch.message.contains("\n\n") {
            bail!("{name}: '{}' does not say why", patch.message.trim_end());
        }
    }
    Ok(patches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_for_another_version_are_left_out() {
        let text = "patch a\n\n\tWhy.\n\n[7.3] edit x.c\n-old\n+new\nfile y.c\n";
        let rules = |linux| parse("p", text, linux).unwrap()[0].rules.len();
        assert_eq!((rules("6.12"), rules("7.3")), (1, 2));
        assert_eq!(parse("p", text, "7.3").unwrap()[0].message, "a\n\nWhy.\n");
    }

    #[test]
    fn mistakes_are_named() {
        let error = |text| format!("{:#}", parse("p", text, "7.3").err().unwrap());
        assert_eq!(error("patch a\nfiles x\n"), "p:2: this line is no rule");
        assert_eq!(error("patch a\nfile x\n"), "p: 'a' does not say why");
    }
}
