//! The kernel's settings. One that is declared here is a flag of `run` and `set`, a key of the
//! daemon's rules and a word of `bench --setting`, and shows in `status` and `top`.

use std::fmt;

use self::Role::{Detail, Mode};
use crate::files::number;
use crate::{IdList, NodeList};

/// The values that a setting takes, besides `default`.
enum Syntax {
    Words(&'static [&'static str]),
    Other {
        placeholder: &'static str,
        allowed: &'static str,
        /// The nodes that a value names by id, if it is well-formed.
        nodes: fn(&str) -> Option<IdList>,
    },
}

#[derive(PartialEq)]
enum Role {
    /// ptlocal does something for a process in which this is not `off`.
    Mode,
    Detail,
}

struct Declaration {
    key: &'static str,
    /// A summary, and then a line for each value.
    help: &'static [&'static str],
    syntax: Syntax,
    role: Role,
    option: Option<&'static str>,
}

macro_rules! settings {
    ($($(#[doc = $help:literal])+ $name:ident($key:literal, $syntax:expr, $role:expr, $option:expr),)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Name {
            $($(#[doc = $help])+ $name,)*
        }

        impl Name {
            pub const ALL: [Name; [$($key),*].len()] = [$(Name::$name),*];
        }

        const DECLARATIONS: &[Declaration] = &[
            $(Declaration { key: $key, help: &[$($help),+], syntax: $syntax, role: $role, option: $option },)*
        ];
    };
}

settings! {
    /// Give each node its own copy (replica) of the page tables
    /// off    Keep one set of tables, as Linux does
    /// upper  Copy only the upper levels: saves TLB shootdowns, for little memory
    /// lazy   Also copy each last-level table when a node first uses it. Try this first
    /// eager  Copy everything in advance: takes the most memory, and saves no shootdowns
    Replicate("replicate", Syntax::Words(&["off", "upper", "lazy", "eager"]), Mode, None),
    /// The nodes that get a replica: all, or a list such as 0,2-3, !1 (all but 1) or +0 (the cpuset's first)
    Nodes("nodes", NODES, Detail, None),
    /// With lazy, copy 2^ORDER neighbouring entries at a time: 0 to 9
    Prefetch("prefetch", ORDER, Detail, None),
    /// Skip TLB shootdown interrupts for CPUs that never used the memory
    /// on   Skip them, except for a one-page mprotect or madvise, which may serve as a barrier
    /// off  Interrupt every CPU that runs the process, as Linux does
    /// all  Skip them for those one-page calls too
    Filter("filter", Syntax::Words(&["on", "off", "all"]), Detail, None),
    /// Have the CPUs of node FROM use node TO's replica: none, or pairs such as 0=1,2=3
    Steer("steer", PAIRS, Detail, None),
    /// Move the process's own page tables
    /// off   Leave them where they are
    /// on    Move each table to the node that holds most of the memory that it maps
    /// NODE  Move all of them to this node
    Migrate("migrate", DESTINATION, Mode, Some("CONFIG_PTLOCAL_MIGRATE")),
    /// Place the second-level tables (EPT, NPT or stage 2) of the process's virtual machines
    /// off        Leave them where KVM puts them
    /// migrate    Keep one set, on the node where most vCPUs run
    /// replicate  Keep a set on each node where a vCPU runs
    Kvm("kvm", Syntax::Words(&["off", "migrate", "replicate"]), Mode, Some("CONFIG_PTLOCAL_KVM")),
    /// Let the process's guests ask which node a vCPU is on, and have pages placed there
    /// on   Answer them
    /// off  Refuse them
    KvmHints("kvm_hints", SWITCH, Detail, Some("CONFIG_PTLOCAL_KVM")),
    /// In a guest, keep neighbouring pages together in physical memory
    /// on   The first write to a group of eight pages reserves memory for all eight
    /// off  Allocate one page at a time
    Reserve("reserve", SWITCH, Mode, Some("CONFIG_PTLOCAL_RESERVE")),
    /// For research: lay page tables out for a prefetcher that no CPU has yet
    /// on   Keep the tables of large mappings contiguous and in address order
    /// off  Put them anywhere
    Ordered("ordered", SWITCH, Mode, Some("CONFIG_PTLOCAL_ORDERED")),
}

const SWITCH: Syntax = Syntax::Words(&["on", "off"]);
const NODES: Syntax = Syntax::Other {
    placeholder: "NODES",
    allowed: "all, a list such as 0,2-3, !1 (all but), +0 (within the cpuset)",
    nodes: |text| NodeList::parse(text).map(NodeList::named),
};
const ORDER: Syntax = Syntax::Other {
    placeholder: "ORDER",
    allowed: "0 to 9",
    nodes: |text| matches!(number(text), Ok(0..=9_u8)).then(IdList::default),
};
const PAIRS: Syntax = Syntax::Other {
    placeholder: "FROM=TO",
    allowed: "none, FROM=TO pairs such as 0=1,2=3 (each FROM once)",
    nodes: steering,
};
const DESTINATION: Syntax = Syntax::Other {
    placeholder: "off|on|NODE",
    allowed: "off, on, a node's number",
    nodes: |text| match text {
        "on" | "off" => Some(IdList::default()),
        node => Some(IdList::from_iter([number(node).ok()?])),
    },
};

fn steering(text: &str) -> Option<IdList> {
    let pair = |pair: &str| {
        let (from, to) = pair.split_once('=')?;
        Some([number(from).ok()?, number(to).ok()?])
    };
    let pairs = text.split(',').filter(|_| text != "none").map(pair);
    let pairs: Vec<[u32; 2]> = pairs.collect::<Option<_>>()?;
    let sources: IdList = pairs.iter().map(|[from, _]| *from).collect();
    (sources.len() == pairs.len()).then(|| pairs.into_iter().flatten().collect())
}

/// A well-formed value of one setting.
#[derive(Clone, Debug)]
pub struct Value {
    pub(crate) name: Name,
    pub(crate) text: String,
    /// Those that it names by id.
    pub(crate) nodes: IdList,
}

impl Name {
    fn declared(self) -> &'static Declaration {
        &DECLARATIONS[self as usize]
    }

    /// The setting that is written so.
    pub fn find(text: &str) -> Option<Name> {
        Name::ALL.into_iter().find(|name| name.key() == text)
    }

    pub fn key(self) -> &'static str {
        self.declared().key
    }

    pub fn help(self) -> &'static str {
        self.declared().help[0].trim()
    }

    /// [`Self::help`], and what each value does.
    pub fn long_help(self) -> String {
        let values = self.declared().help[1..].iter();
        values.fold(self.help().into(), |text, line| text + "\n " + line)
    }

    /// What stands for its value in a usage line.
    pub fn placeholder(self) -> String {
        match self.declared().syntax {
            Syntax::Words(words) => words.join("|"),
            Syntax::Other { placeholder, .. } => placeholder.into(),
        }
    }

    /// The settings that make ptlocal do something, as opposed to those that say how.
    pub fn modes() -> impl Iterator<Item = Name> {
        (Name::ALL.into_iter()).filter(|name| name.declared().role == Mode)
    }

    /// The kernel option of its feature. The settings without one are about replicas.
    pub fn option(self) -> Option<&'static str> {
        self.declared().option
    }

    /// Fails with the values that are allowed.
    pub fn parse(self, text: &str) -> Result<Value, String> {
        let (nodes, allowed) = match self.declared().syntax {
            Syntax::Words(words) => (
                words.contains(&text).then(IdList::default),
                words.join(", "),
            ),
            Syntax::Other { allowed, nodes, .. } => (nodes(text), allowed.into()),
        };
        let nodes = nodes.or((text == "default").then(IdList::default));
        Ok(Value {
            name: self,
            text: text.into(),
            nodes: nodes.ok_or(format!("use {allowed} or default"))?,
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.key())
    }
}
