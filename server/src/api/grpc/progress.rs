//! Follows where a stream's messages end, without keeping them.

use super::framing::PREFIX;

#[derive(Debug, Default)]
pub(super) struct Progress {
    /// How much of the next prefix has come, and its last four bytes.
    prefix_seen: usize,
    length: u32,
    body_left: usize,
}

impl Progress {
    pub fn is_between_messages(&self) -> bool {
        self.prefix_seen == 0 && self.body_left == 0
    }

    /// Returns whether a message begins in this piece.
    pub fn pass(&mut self, mut piece: &[u8]) -> bool {
        let mut begins = false;
        loop {
            let body = self.body_left.min(piece.len());
            self.body_left -= body;
            let Some((&byte, rest)) = piece[body..].split_first() else { return begins };
            piece = rest;
            begins |= self.prefix_seen == 0;
            self.length = self.length << 8 | u32::from(byte);
            self.prefix_seen = (self.prefix_seen + 1) % PREFIX;
            if self.prefix_seen == 0 {
                self.body_left = self.length as usize;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beginnings_and_ends_are_found_however_the_stream_is_cut() {
        let stream = [1, 0, 0, 0, 2, 9, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 9];
        for size in 1..=stream.len() {
            let (mut progress, mut passed) = (Progress::default(), 0);
            for piece in stream.chunks(size) {
                let begins = [0, 7, 12].iter().any(|start| (passed..passed + piece.len()).contains(start));
                assert_eq!(progress.pass(piece), begins);
                passed += piece.len();
                assert_eq!(progress.is_between_messages(), [7, 12, 18].contains(&passed));
            }
        }
    }
}
