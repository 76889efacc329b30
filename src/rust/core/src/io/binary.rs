//! Little-endian fields of binary files.

use std::io::{self, Read};

pub fn make_data_error(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// Fails with `message` unless `condition` holds.
pub fn check_data(condition: bool, message: &str) -> io::Result<()> {
    if condition { Ok(()) } else { Err(make_data_error(message)) }
}

/// Removes the first `length` bytes of `bytes`, and returns them.
pub fn take_bytes<'a>(bytes: &mut &'a [u8], length: usize) -> io::Result<&'a [u8]> {
    bytes.split_off(..length).ok_or_else(|| make_data_error("a record is shorter than its fields"))
}

/// Invalid UTF-8 is replaced, and so is NUL, which R's strings cannot contain.
pub fn decode_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}")
}

pub trait ReadFields: Read + Sized {
    /// An unsigned integer of `width` bytes, at most 8.
    #[inline]
    fn read_uint(&mut self, width: usize) -> io::Result<usize> {
        let mut bytes = [0; 8];
        self.read_exact(&mut bytes[..width])?;
        Ok(u64::from_le_bytes(bytes) as usize)
    }

    /// The buffer grows as it is filled, so a corrupt `length` cannot exhaust the memory.
    fn read_bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(1 << 22));
        self.take(length as u64).read_to_end(&mut bytes)?;
        check_data(bytes.len() == length, "the data end inside a field")?;
        Ok(bytes)
    }

    /// A string that follows its length, an integer of `length_width` bytes.
    fn read_text(&mut self, length_width: usize) -> io::Result<String> {
        let length = self.read_uint(length_width)?;
        check_data(length < 1 << 28, "a name is longer than 256 MB")?;
        self.read_bytes(length).map(|bytes| decode_text(&bytes))
    }
}

impl<R: Read> ReadFields for R {}
