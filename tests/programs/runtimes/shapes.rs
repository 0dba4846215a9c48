// Burns CPU under a known chain of calls: shapes MILLISECONDS.
use std::time::{Duration, Instant};

trait Work {
    fn inner(&self);
}

struct Budget<T>(T);

#[inline(never)]
fn burn(budget: Duration) {
    let (start, mut sum) = (Instant::now(), 0u64);
    while start.elapsed() < budget {
        for i in 0..100_000 {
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
