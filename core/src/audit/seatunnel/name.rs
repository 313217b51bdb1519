//! The name of a `.ser` file: `<milliseconds>-<random>-<pipeline>-<checkpoint>.ser`.

#[derive(Clone, Copy)]
pub(crate) struct SerName {
    /// The master's clock. SeaTunnel restores from the file where it is highest.
    pub time: u64,
    pub pipeline: u32,
    pub id: u64,
    /// Whether it ends in `.sertmp`, as it does until the `hdfs` storage has renamed it.
    pub is_temporary: bool,
}

impl SerName {
    /// Whether a name has one of the two endings.
    pub fn is_ser(own: &str) -> bool {
        own.ends_with(".ser") || own.ends_with(".sertmp")
    }

    pub fn parse(own: &str) -> Option<Self> {
        let (numbers, ending) = own.split_once('.').filter(|_| Self::is_ser(own))?;
        let mut numbers = numbers.split('-').map(|number| number.parse::<u64>().ok());
        let mut next = || numbers.next().flatten();
        let time = next()?;
        next()?;
        let pipeline = next()?.try_into().ok()?;
        let id = next()?;
        let is_temporary = ending.ends_with("sertmp");
        numbers.next().is_none().then_some(Self { time, pipeline, id, is_temporary })
    }
}
