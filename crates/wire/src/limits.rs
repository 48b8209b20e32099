//! The bounds that keep a small hostile input from taking the machine.

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_depth: u32,
    /// `None` scales with the input: see [`Limits::decompressed_bytes`].
    pub max_decompressed_bytes: Option<u64>,
}

impl Limits {
    pub const DEFAULT_DEPTH: u32 = 100;
    /// As far as `max_depth` can be raised: recursion this deep fits a thread's stack.
    pub const GREATEST_DEPTH: u32 = 1000;

    /// How far `compressed_bytes` may inflate. Real traces shrink about tenfold, and a bomb a
    /// thousandfold.
    pub fn decompressed_bytes(&self, compressed_bytes: u64) -> u64 {
        self.max_decompressed_bytes.unwrap_or(compressed_bytes.saturating_mul(200).max(256 << 20))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_depth: Self::DEFAULT_DEPTH, max_decompressed_bytes: None }
    }
}
