//! What an object is stored with, beside its bytes.

use aws_sdk_s3::primitives::DateTime;
use std::collections::HashMap;

/// The headers that describe an object's content, and its user metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Labels {
    pub metadata: HashMap<String, String>,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    pub content_language: Option<String>,
    pub content_disposition: Option<String>,
    pub cache_control: Option<String>,
    pub expires: Option<DateTime>,
}

/// Sets [`Attributes`](super::objects::Attributes) on a put, or on the beginning of an upload. The SDK's
/// builders share no trait.
macro_rules! with_attributes {
    ($request:expr, $attributes:expr) => {{
        let attributes = $attributes.clone();
        let labels = attributes.labels;
        $request
            .set_metadata(Some(labels.metadata))
            .set_content_type(labels.content_type)
            .set_content_encoding(labels.content_encoding)
            .set_content_language(labels.content_language)
            .set_content_disposition(labels.content_disposition)
            .set_cache_control(labels.cache_control)
            .set_expires(labels.expires)
            .set_storage_class(attributes.storage_class)
            .set_server_side_encryption(attributes.encryption)
            .set_ssekms_key_id(attributes.kms_key)
    }};
}

pub(super) use with_attributes;
