//! `completions` and `man`, which are made from the definition of the command line.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use super::output::{Failure, Outcome, print};

pub(super) fn completions(shell: Shell) -> Outcome {
    let (mut command, mut script) = (Cli::command(), Vec::new());
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// One page, in which each command follows the program's own options.
pub(super) fn man() -> Outcome {
    let (mut program, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    program.build();
    let mut render = || -> std::io::Result<()> {
        let whole = clap_mangen::Man::new(program.clone());
        whole.render_title(&mut page)?;
        whole.render_name_section(&mut page)?;
        whole.render_synopsis_section(&mut page)?;
        whole.render_options_section(&mut page)?;
        for command in program.get_subcommands() {
            let (part, mut sections) = (clap_mangen::Man::new(command.clone()), Vec::new());
            part.render_synopsis_section(&mut sections)?;
            part.render_description_section(&mut sections)?;
            part.render_options_section(&mut sections)?;
            page.extend(format!(".SH \"COMMAND {}\"\n", command.get_name()).bytes());
            let text = String::from_utf8_lossy(&sections);
            page.extend(
                text.lines()
                    .map(|line| if line.starts_with(".SH") { ".PP" } else { line })
                    .flat_map(|line| line.bytes().chain([b'\n'])),
            );
        }
        whole.render_extra_section(&mut page)
    };
    render().map_err(|error| Failure::Usage(error.to_string()))?;
    print(&String::from_utf8_lossy(&page))
}
