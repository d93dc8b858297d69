//! Picks the server or a command.

use std::process::ExitCode;

fn main() -> std::io::Result<ExitCode> {
    let arguments = pitree::Arguments::of(std::env::args_os());
    pitree::start_logging();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let serving = arguments.stdio && arguments.command.is_none();
    let code =
        runtime.block_on(async { if serving { pitree::serve(arguments).await } else { pitree::run(arguments).await } });
    // Writes are done by now; a read that was cancelled need not be waited for.
    runtime.shutdown_background();
    Ok(code.into())
}
