//! Fills in a cover letter's base version, and its tables from the pages of results.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The rows of the table that `ptlocal-bench` wrote after `<!-- bench NAME ARCH -->`.
fn rows<'a>(page: &'a str, name: &str) -> Result<Vec<Vec<&'a str>>> {
    let marker = format!("<!-- bench {name} -->");
    let rows: Vec<Vec<_>> = (page.lines().skip_while(|line| *line != marker).skip(1))
        .take_while(|line| line.starts_with('|'))
        .filter(|line| !line.starts_with("| --"))
        .map(|line| line.trim_matches('|').split('|').map(str::trim).collect())
        .collect();
    ensure!(rows.len() > 1, "the results have no table '{name}'");
    Ok(rows)
}

/// Stock's figure alone, or else the ratio to it with its spread.
fn short(cell: &str) -> String {
    let figure = match cell.split_once('(') {
        Some((_, ratio)) => ratio.split(')').next(),
        None => cell.split(" ±").next(),
    };
    let mark = if cell.ends_with("MISSED") { " !" } else { "" };
    let figure = figure.unwrap_or(cell).trim_end_matches(" MISSED");
    figure.replace('×', "x").replace('±', "+-") + mark
}

fn table(page: &str, name: &str, columns: &str) -> Result<String> {
    let rows = rows(page, name)?;
    let mut lines = vec![String::from(" "); rows.len()];
    let mut append = |cells: Vec<String>| {
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            line.push_str(&format!(" {cell:width$} "));
        }
    };

    let labels = rows[1..].iter().map(|row| row[0].to_owned());
    append([String::new()].into_iter().chain(labels).collect());
    for column in columns.split(' ') {
        let at = rows[0].iter().position(|title| *title == column);
        let at = at.with_context(|| format!("the table '{name}' has no column '{column}'"))?;
        append(rows.iter().map(|row| short(row[at])).collect());
    }
    let lines: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
    Ok(format!("  [{}]\n{}", rows[0][0], lines.join("\n")))
}

/// Replaces `@base`, and each line `@table PAGE NAME ARCH: COLUMN...`. Pages are in `results`.
pub fn fill(letter: &str, base: &str, results: &Path) -> Result<String> {
    let mut filled = String::new();

    for line in letter.lines() {
        let wanted = line.strip_prefix("@table ").and_then(|rest| {
            let (page, rest) = rest.split_once(' ')?;
            Some((results.join(page), rest.split_once(": ")?))
        });
        filled += &match wanted {
            Some((page, (name, columns))) => {
                let text = fs::read_to_string(&page).with_context(|| page.display().to_string())?;
                table(&text, name, columns)?
            }
            None => line.replace("@base", base),
        };
        filled.push('\n');
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "\
<!-- bench faults x86_64 -->
| faults, measured | stock | lazy | required |
| ---------------- | ----- | ---- | -------- |
| gofmt | 35 ±13 | 68 (1.951× ±1.573) MISSED | at most 1.05× |
";

    #[test]
    fn a_table_keeps_its_label_its_spread_and_its_misses() {
        assert_eq!(
            table(PAGE, "faults x86_64", "stock lazy").unwrap(),
            "  [faults, measured]\n         stock  lazy\n  gofmt  35     1.951x +-1.573 !"
        );
    }

    #[test]
    fn a_missing_table_or_column_is_an_error() {
        assert!(table(PAGE, "faults arm64", "lazy").is_err());
        assert!(table(PAGE, "faults x86_64", "eager").is_err());
    }
}
