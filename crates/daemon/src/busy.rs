//! The figures that are worth their cost only for a process that is at work.

use ptlocal_host::Host;
use ptlocal_policy::{Counted, Process, Replicas, Tables};

use crate::census::REVISIT_PERIODS;
use crate::metering::Meters;
use crate::threads::Threads;

/// After so many idle periods in a row, the process's counters are closed.
const LINGER_PERIODS: u64 = 5;
/// The kernel takes well under a thousandth of this to count one table.
const SECONDS_A_TABLE: f64 = 1e-4;
/// A stock kernel's answer takes longer.
const STOCK_SURVEY_SECONDS: f64 = 60.0;
/// The kernel's counters that become the rates in [`Replicas`].
const RATES: [&str; 3] = ["fills", "ipis_sent", "ipis_saved"];

struct Survey {
    found: (Option<Tables>, Option<u64>),
    stale_at: f64,
    resident_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Busy {
    pub threads: Threads,
    meter: Option<Meters>,
    /// How many more periods without a count must pass before counters are opened, or opened anew.
    reopen_in: u64,
    survey: Option<Survey>,
    /// [`RATES`] in the last period.
    totals: Option<[u64; 3]>,
    idle_for: u64,
}

impl Busy {
    /// Notes an idle period. Returns whether all this is still worth keeping.
    pub fn lingers(&mut self) -> bool {
        self.meter.as_mut().and_then(Meters::read);
        self.totals = None;
        self.idle_for += 1;
        self.idle_for < LINGER_PERIODS
    }

    pub fn files(&self) -> usize {
        self.meter.as_ref().map_or(0, Meters::files)
    }

    /// Notes a busy period in which nothing needs to be counted.
    pub fn close_counters(&mut self) {
        (self.meter, self.reopen_in, self.idle_for) = (None, 0, 0);
    }

    pub fn forget_tables(&mut self) {
        self.survey = None;
    }

    /// Returns false if the counters have only now been opened, so that there is nothing to go by.
    pub fn count(
        &mut self,
        process: &mut Process,
        seconds: f64,
        open: impl FnOnce() -> Option<Meters>,
    ) -> bool {
        self.idle_for = 0;
        // Some hypervisors let events be opened, and count nothing.
        let counts = self.meter.as_mut().and_then(Meters::read);
        let counts = counts.filter(|(counts, _)| counts.accesses > 0.0);
        process.walk_share = counts.as_ref().and_then(|(_, share)| *share);
        process.counted = counts.map(|(counts, _)| Counted {
            accesses: (counts.accesses / seconds).round(),
            misses: (counts.misses / seconds).round(),
        });
        if process.counted.is_some() {
            // A setuid exec ends the counting.
            self.reopen_in = 1;
        } else if self.reopen_in > 0 {
            self.reopen_in -= 1;
        } else {
            let is_first = self.meter.take().is_none();
            (self.meter, self.reopen_in) = (open(), REVISIT_PERIODS);
            return !(is_first && self.meter.is_some());
        }
        true
    }

    /// The larger the process, the older the answer may be, unless its size has changed.
    pub fn survey(&mut self, host: &Host, process: &mut Process, time: f64) {
        let resident_bytes = process.resident_bytes;
        self.survey.take_if(|survey| {
            let change = survey.resident_bytes.abs_diff(resident_bytes);
            time >= survey.stale_at || change > survey.resident_bytes / 4
        });
        let survey = self.survey.get_or_insert_with(|| {
            let found = crate::survey(host, process.pid);
            let tables = found
                .0
                .as_ref()
                .map(|tables| tables.leaves as f64 * SECONDS_A_TABLE);
            Survey {
                stale_at: time + tables.unwrap_or(STOCK_SURVEY_SECONDS),
                resident_bytes,
                found,
            }
        });
        (process.tables, process.huge_bytes) = survey.found.clone();
    }

    pub fn replicas(&mut self, host: &Host, process: &Process, seconds: f64) -> Option<Replicas> {
        let before = self.totals.take();
        (process.settings.get("replicate")).filter(|setting| setting.value != "off")?;
        let now = host.process(process.pid).ok()?;
        let counter = |key| now.counters.get(key).unwrap_or(0);
        // On one node, shootdowns are filtered without any replica.
        if now.replicas == 0 && counter("shootdowns") == 0 {
            return None;
        }
        let totals = *self.totals.insert(RATES.map(counter));
        let before = before?;
        let [fills, ipis_sent, ipis_saved] = std::array::from_fn(|index| {
            (totals[index].saturating_sub(before[index]) as f64 / seconds).round()
        });
        Some(Replicas {
            replica_pages: counter("replica_pages"),
            copy_pages: counter("copy_pages"),
            fills,
            ipis_sent,
            ipis_saved,
        })
    }
}
