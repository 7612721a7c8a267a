//! Cuts the finished tree into patches, by taking them out of it from the last to the first.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::plan::{Adds, Patch};
use crate::tree::{Tree, undo};
use crate::unused::Sweeper;

/// The files that a patch touches, as it leaves them.
pub type Contents = BTreeMap<String, String>;

pub fn cut(mut tree: Tree, patches: &[&Patch]) -> Result<Vec<Contents>> {
    let whole = (patches.iter().flat_map(|patch| &patch.rules))
        .filter(|rule| matches!(rule.adds, Adds::Whole))
        .flat_map(|rule| rule.paths.clone());
    let mut sweeper = Sweeper::new(&tree, whole.collect());
    let (mut all, mut problems) = (Vec::new(), Vec::new());

    for patch in patches.iter().rev() {
        let after = tree.clone();
        for rule in &patch.rules {
            if let Err(error) = undo(&mut tree, rule) {
                problems.push(format!("{}: {error:#}", rule.place));
            }
        }
        sweeper.sweep(&mut tree);

        let mut contents = Contents::new();
        for (path, file) in after {
            if tree.get(&path) != Some(&file) {
                if let Some(earlier) = tree.get_mut(&path) {
                    earlier.tidy(&path);
                }
                contents.insert(path, file.text());
            }
        }
        all.push(contents);
    }
    problems.extend(
        (tree.keys()).map(|path| format!("no patch has {path}; add it to a rule in kernel/series")),
    );
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    all.reverse();
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::parse;
    use crate::tree::File;

    const BASE: &str = "void base(void)\n{\n\twork();\n}\n";
    const PLAN: &str = "\
patch base
\t
\tWhy.
file base.c api.h Makefile linux.c
patch extra
\t
\tWhy.
code base.c linux.c: extra
file extra.c extra.h
";

    fn finished() -> Tree {
        let base = "\
#include \"extra.h\"
static int helper(void)
{
\treturn 1;
}
void base(void)
{
\twork();
\textra(helper());
}
";
        let ours = [
            ("mm/base.c", base),
            ("mm/extra.c", "void extra(int n)\n{\n}\n"),
            ("mm/extra.h", "enum { EXTRA };\n"),
            ("mm/api.h", "void base(void);\nvoid extra(int n);\n"),
            ("mm/Makefile", "obj-y += base.o\nobj-y += extra.o\n"),
        ];
        let mut tree = Tree::from(ours.map(|(path, text)| (path.into(), File::ours(text.into()))));
        let hooked = File::hooked("+\tbase();\n=\tone();\n-\ttwo();\n+\textra(2);\n");
        tree.insert("mm/linux.c".into(), hooked);
        tree
    }

    fn cut_by(plan: &str, tree: Tree) -> Result<Vec<Contents>> {
        cut(tree, &parse("p", plan, "7.3")?.iter().collect::<Vec<_>>())
    }

    #[test]
    fn helpers_declarations_and_objects_arrive_with_their_first_user() {
        let patches = cut_by(PLAN, finished()).unwrap();
        assert_eq!(patches[0]["mm/base.c"], BASE);
        assert_eq!(patches[0]["mm/api.h"], "void base(void);\n");
        assert_eq!(patches[0]["mm/Makefile"], "obj-y += base.o\n");
        assert_eq!(patches[0]["mm/linux.c"], "\tbase();\n\tone();\n\ttwo();\n");
        for (path, file) in finished() {
            assert_eq!(patches[1][&path], file.text());
        }
    }

    #[test]
    fn a_file_that_no_patch_has_is_named() {
        let mut tree = finished();
        tree.insert("mm/new.c".into(), File::ours(BASE.into()));
        let error = cut_by(PLAN, tree).unwrap_err().to_string();
        assert!(error.starts_with("no patch has mm/new.c;"), "{error}");
    }

    #[test]
    fn a_rule_that_finds_nothing_is_named() {
        for rule in ["code base.c: gone", "file gone.c", "edit api.h\n-a\n+gone"] {
            let error = cut_by(&format!("{PLAN}{rule}\n"), finished()).unwrap_err();
            let error = format!("{error:#}");
            assert!(
                error.starts_with("p:10: ") && error.contains("gone"),
                "{error}"
            );
        }
    }
}
