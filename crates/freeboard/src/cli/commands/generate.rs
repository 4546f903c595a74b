//! `freeboard generate`

use std::io;

use clap::{Arg, ArgMatches, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use freeboard_util::text::decode_lossy;

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::settings::{self, Settings};

pub(super) fn define(command: Command) -> Command {
    let kinds = ["man", "bash", "zsh", "fish", "powershell", "settings"];
    command
        .about("Print the man page, a shell's completions, or the table of settings in Markdown")
        .arg(Arg::new("what").value_name("WHAT").required(true).value_parser(kinds))
}

pub(super) fn run(arguments: &ArgMatches, _: &Settings) -> Outcome {
    let what = arguments.get_one::<String>("what").map_or("", String::as_str);
    let mut output = Vec::new();
    match what.parse::<Shell>() {
        Ok(shell) => clap_complete::generate(shell, &mut super::program(|_| true), "freeboard", &mut output),
        Err(_) if what == "man" => man_page(&mut output).map_err(Failure::new)?,
        Err(_) => output = settings::as_markdown().into(),
    }
    console::print(output)
}

/// One page, with a section for each command.
fn man_page(page: &mut Vec<u8>) -> io::Result<()> {
    let mut program = super::program(|_| true).disable_help_subcommand(true);
    program.build();
    let overview = Man::new(program.clone());
    overview.render_title(page)?;
    overview.render_name_section(page)?;
    overview.render_synopsis_section(page)?;
    for command in program.get_subcommands() {
        let manual = Man::new(command.clone());
        let mut section = Vec::new();
        manual.render_synopsis_section(&mut section)?;
        manual.render_description_section(&mut section)?;
        manual.render_options_section(&mut section)?;
        if command.has_subcommands() {
            manual.render_subcommands_section(&mut section)?;
        }
        let section = decode_lossy(&section).replace(".SH ", ".SS ");
        page.extend(format!(".SH \"FREEBOARD {}\"\n{section}", command.get_name().to_uppercase()).bytes());
    }
    page.extend(b".SH \"EXIT STATUS\"\n0 done, 1 findings, 2 bad usage or input, 3 cannot fit.\n");
    Ok(())
}
