//! `ptlocal manuals`: man pages and shell completions, from the same text as `--help`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Gets man/, bash-completion/, zsh/ and fish/, as /usr/share has them
    folder: PathBuf,
}

const MORE: &str = "The exit status is 0 when done, 1 on failure and 2 for wrong usage. \
                    The manual is in /usr/share/doc/ptlocal/docs/, starting with README.md.";

fn with_more(command: Command) -> Command {
    let own = command.get_after_help().cloned().unwrap_or_default();
    command.after_long_help(format!("{own}\n\n{MORE}"))
}

pub fn main(args: Args) -> Result<()> {
    let folder = |name| -> Result<PathBuf> {
        let path = args.folder.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    };
    let mut command = crate::Verb::command().disable_help_subcommand(true);
    for (shell, place, name) in [
        (Shell::Bash, "bash-completion/completions", "ptlocal"),
        (Shell::Zsh, "zsh/vendor-completions", "_ptlocal"),
        (Shell::Fish, "fish/vendor_completions.d", "ptlocal.fish"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), "ptlocal", &mut script);
        fs::write(folder(place)?.join(name), script)?;
    }
    command = with_more(command).mut_subcommands(with_more);
    clap_mangen::generate_to(command, folder("man/man1")?)?;
    Ok(())
}
