pub fn tune(name: &str) -> Option<usize> {
    std::env::var("RUSTNUFFT_TUNE")
        .ok()?
        .split(',')
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}
