//! What each launch of a whole program costs outside its kernel, beside a bare exchange over a socket.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use crate::files::fixture_path;
use crate::measure::{best_of, heading, peak_megabytes, row, run, scratch};

const MANY: usize = 100_000;
const FEW: usize = 1_000;

pub fn beside_a_socket() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs/app.c");
    run(Command::new("cc").args(["-O2", source, "-ldl", "-o"]).arg(scratch("app")));
    let exchange = best_of(3, exchanges) / MANY as f64;
    println!("An exchange takes {:.1} µs.\n", 1e6 * exchange);
    heading(&["command", "µs a launch", "exchanges", "peak MB at 1,000 launches", "at 100,000"]);
    // The times hold the kernel too, which is one warp of 20 instructions.
    for (job, runs) in [("run", 1.0), ("compare", 3.0)] {
        let command = |launches: usize| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
            command.args([job, "--device=cpu", "--"]).arg(scratch("app"));
            command.arg(fixture_path("sm_80/wanted_residual.cubin"));
            command.args(["busy", "errors", &format!("launches={launches}")]);
            command
        };
        let each = best_of(2, || run(&mut command(MANY))) / runs / MANY as f64;
        let [few, many] =
            [FEW, MANY].map(|count| format!("{:.0}", peak_megabytes(&command(count))));
        row(&[
            &job,
            &format!("{:.0}", 1e6 * each),
            &format!("{:.1}", each / exchange),
            &few,
            &many,
        ]);
    }
}

fn exchanges() {
    let (near, far) = UnixStream::pair().unwrap();
    let talk = |mut socket: UnixStream, starts: bool| {
        let mut byte = [0];
        for turn in 0..2 * MANY {
            match turn.is_multiple_of(2) == starts {
                true => socket.write_all(&byte).unwrap(),
                false => socket.read_exact(&mut byte).unwrap(),
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| talk(far, false));
        talk(near, true);
    });
}
