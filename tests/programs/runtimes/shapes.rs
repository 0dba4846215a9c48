// Burns CPU under a known chain of calls: shapes MILLISECONDS.
use std::time::Duration;

extern "C" {
    fn clock() -> i64; // microseconds of CPU time
}

trait Work {
    fn inner(&self);
}

struct Budget<T>(T);

#[inline(never)]
fn burn(budget: Duration) {
    let (start, mut sum) = (unsafe { clock() }, 0u64);
    while unsafe { clock() } - start < budget.as_micros() as i64 {
        for i in 0..1_000_000 {
            unsafe { std::ptr::write_volatile(&mut sum, i) };
        }
    }
}

// Placed after a call, this keeps the compiler from turning the call into a jump.
fn no_tail_call() {
    unsafe { std::ptr::read_volatile(&0) };
}

impl Work for Budget<u64> {
    #[inline(never)]
    fn inner(&self) {
        burn(Duration::from_millis(self.0));
        no_tail_call();
    }
}

#[inline(never)]
fn outer<W: Work>(work: W) {
    work.inner();
    no_tail_call();
}

fn main() {
    let budget = Budget(std::env::args().nth(1).unwrap().parse().unwrap());
    std::thread::spawn(move || outer(budget)).join().unwrap();
}
