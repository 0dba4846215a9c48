// Burns CPU under a known chain of calls, for a fixed number of turns.
var sink: u64 = 0;

fn touch() void {
    const place: *volatile u64 = &sink;
    place.* +%= 1;
}

noinline fn burn() void {
    for (0..400_000_000) |_| touch();
}

noinline fn inner() void {
    burn();
    touch();
}

noinline fn outer() void {
    inner();
    touch();
}

pub fn main() void {
    outer();
    touch();
}
