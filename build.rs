//! Routes three of librdkafka's calls through `src/unpack_limit.rs`, which says why.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        for symbol in ["rd_kafka_broker_fetch_toppars", "rd_kafka_zstd_decompress", "rd_gz_decompress"] {
            println!("cargo::rustc-link-arg-bins=-Wl,--wrap={symbol}");
        }
    }
}
