use prost::bytes::Bytes;

/// One key and value of a descriptor.
///
/// The `.proto` files call both fields strings, but Envoy copies header bytes into them unchecked.
/// Refusing those would fail the call, which Envoy lets through, so they are decoded as bytes.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    #[cfg_attr(feature = "json", serde(with = "as_text"))]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    #[cfg_attr(feature = "json", serde(with = "as_text"))]
    pub value: Bytes,
}

impl Entry {
    /// Copies `key` and `value`.
    pub fn new(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self { key: Bytes::copy_from_slice(key.as_ref()), value: Bytes::copy_from_slice(value.as_ref()) }
    }
}

#[cfg(feature = "json")]
mod as_text {
    use prost::bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&String::from_utf8_lossy(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        Ok(Option::<String>::deserialize(deserializer)?.unwrap_or_default().into())
    }
}
