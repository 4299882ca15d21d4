use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(tf::run(std::env::args_os().skip(1).collect()))
}
