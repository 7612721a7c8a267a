//! A frame as lines of text: all of it, or what fits a screen.

use ptlocal_host::Name;

use super::frame::{Frame, Row};
use crate::output::{cell, columns, percent, printable, size, table};

/// A narrow screen loses these in this order.
const DISPENSABLE: [&str; 6] = [
    "SENT/S",
    "FILLS/S",
    "TABLES_KIB",
    "SAVED/S",
    "CORES",
    "NAME",
];
const KEYS: &str = "q quit, n nodes, c cgroups, arrows scroll";

fn mode(process: &Row) -> String {
    let word = |name: Name| match process.settings.get(name.key())?.as_str() {
        "off" => None,
        value if name == Name::Replicate => Some(value),
        _ => Some(name.key()),
    };
    match Vec::from_iter(Name::modes().filter_map(word)).join("+") {
        modes if modes.is_empty() => cell(process.settings.get("replicate")),
        modes => modes,
    }
}

fn cgroup_rows(frame: &Frame) -> Vec<Vec<String>> {
    columns! {
        for row in &frame.cgroups;
        "PROCESSES" => row.processes,
        "CORES" => format!("{:.2}", row.figures.cpu),
        "LOCAL" => cell(row.figures.locality.map(percent)),
        "TABLES_KIB" => cell(row.figures.table_bytes.map(|bytes| bytes >> 10)),
        "FILLS/S" => cell(row.figures.fills),
        "SENT/S" => cell(row.figures.ipis_sent),
        "SAVED/S" => cell(row.figures.saved()),
        "CGROUP" => row.cgroup,
    }
}

fn rows(frame: &Frame, view: &View) -> Vec<Vec<String>> {
    if view.shows_cgroups {
        return cgroup_rows(frame);
    }
    let (with_nodes, is_stopped) = (!view.hides_nodes, frame.enabled == Some(false));
    // A process has a line of its own, and then one for each of its nodes.
    let lines = frame.processes.iter().flat_map(|process| {
        let nodes = process.nodes.iter().filter(move |_| with_nodes);
        let nodes = nodes.map(|node| (None, node.id.to_string(), &node.figures));
        std::iter::once((Some(process), "all".into(), &process.figures)).chain(nodes)
    });
    let own = |process: Option<&Row>, text: fn(&Row) -> String| process.map_or(String::new(), text);
    columns! {
        for (process, node, figures) in lines;
        "PID" => own(process, |process| process.pid.to_string()),
        "NAME" => own(process, |process| process.name.clone()),
        "MODE" => own(process, if is_stopped { |_| "disabled".into() } else { mode }),
        "NODE" => node,
        "CORES" => format!("{:.2}", figures.cpu),
        "LOCAL" => cell(figures.locality.map(percent)),
        "TABLES_KIB" => cell(figures.table_bytes.map(|bytes| bytes >> 10)),
        "FILLS/S" => cell(figures.fills),
        "SENT/S" => cell(figures.ipis_sent),
        "SAVED/S" => cell(figures.saved()),
        "REASON" => own(process, |process| cell(process.reason_text.as_ref())),
    }
}

fn summary(frame: &Frame) -> String {
    let state = match (frame.supported, frame.enabled) {
        (false, _) => "No ptlocal in this kernel.",
        (_, Some(false)) => "ptlocal is disabled.",
        _ => "ptlocal is enabled.",
    };
    let nodes = (frame.table_bytes.iter()).map(|(id, &bytes)| format!("node {id} {}", size(bytes)));
    match Vec::from_iter(nodes).join(", ") {
        nodes if nodes.is_empty() => state.into(),
        nodes => format!("{state} Page tables: {nodes}"),
    }
}

fn remarks(frame: &Frame) -> Vec<String> {
    let none = frame
        .processes
        .is_empty()
        .then(|| "No process is busy or replicated.".into());
    none.into_iter().chain(frame.notes.clone()).collect()
}

pub fn plain(frame: &Frame, view: &View) -> String {
    let remarks = remarks(frame).into_iter().map(|remark| remark + "\n");
    format!(
        "{}\n{}{}",
        summary(frame),
        table(&rows(frame, view)),
        String::from_iter(remarks)
    )
}

/// The table, less the columns that do not fit. A last column that is too long goes below its row.
fn narrowed(mut rows: Vec<Vec<String>>, width: usize) -> String {
    let last = Vec::from_iter(rows.iter_mut().filter_map(Vec::pop));
    let mut text = table(&rows);
    for heading in DISPENSABLE {
        if text.find('\n') <= Some(width) {
            break;
        }
        if let Some(column) = rows[0].iter().position(|found| found == heading) {
            rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
        text = table(&rows);
    }
    (rows.iter_mut().zip(&last)).for_each(|(row, last)| row.push(last.clone()));
    let whole = table(&rows);
    if whole.lines().all(|line| line.chars().count() <= width) {
        return whole;
    }
    let with_last = |(index, (line, last)): (usize, (&str, &String))| match &last[..] {
        _ if index == 0 || last.is_empty() || last == "-" => format!("{line}\n"),
        last => format!("{line}\n    {}\n", printable(last)),
    };
    text.lines().zip(&last).enumerate().map(with_last).collect()
}

#[derive(Default)]
pub struct View {
    /// How many rows are scrolled away.
    pub first: usize,
    pub hides_nodes: bool,
    pub shows_cgroups: bool,
}

impl View {
    /// At most `height` lines of at most `width` characters.
    pub fn screen(&mut self, frame: &Frame, width: usize, height: usize) -> Vec<String> {
        let text = narrowed(rows(frame, self), width);
        let mut body: Vec<String> = text
            .lines()
            .map(String::from)
            .chain(remarks(frame))
            .collect();
        let headings = body.remove(0);
        // The summary and the keys give way to the rows.
        let has_margins = height >= 6;
        let room = height.saturating_sub(if has_margins { 3 } else { 1 });
        self.first = self.first.min(body.len().saturating_sub(room));

        let mut lines = Vec::from_iter(has_margins.then(|| summary(frame)));
        lines.push(headings);
        lines.extend(body.iter().skip(self.first).take(room).cloned());
        if has_margins {
            lines.resize(height - 1, String::new());
            lines.push(match body.len().saturating_sub(self.first + room) {
                0 => KEYS.into(),
                more => format!("{more} more; {KEYS}"),
            });
        }
        lines
            .iter()
            .map(|line| line.chars().take(width).collect())
            .collect()
    }
}
