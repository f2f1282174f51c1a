#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod unpack_limit;

/// librdkafka frees on one thread what it allocated on another, which this allocator does twice as fast.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    priorwatch::binary::main()
}
