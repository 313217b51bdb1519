//! A checkpoint of Flink's that refers to any number of files, which no real job makes quickly.

/// The name of a shared file, as long as Flink's are.
pub fn file_name(number: usize) -> String {
    format!("{:036x}", number.reverse_bits())
}

/// A `_metadata` of version 3, with one RocksDB handle. Each of its files has one byte, and lies in `shared`.
pub fn metadata(shared: &str, files: usize) -> Vec<u8> {
    let int = |number: usize| (number as u32).to_be_bytes().to_vec();
    let long = |number: u64| number.to_be_bytes().to_vec();
    let utf = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();

    let header = [int(0x4960_672d), int(3), long(1), int(0), int(1)];
    let operator = [vec![7; 16], int(1), int(128), vec![0], int(1), int(0), int(0), int(0)];
    let handle = [vec![5], long(1), utf("backend"), int(0), int(128), vec![0], int(files)];
    let mut bytes = [header.concat(), operator.concat(), handle.concat()].concat();
    for number in 0..files {
        let path = format!("{shared}/{}", file_name(number));
        bytes.extend([utf(&format!("{number:06}.sst")), vec![2], long(1), utf(&path)].concat());
    }
    bytes.extend([int(0), vec![0], int(0), int(0)].concat());
    bytes
}
