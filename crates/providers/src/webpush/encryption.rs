//! Message encryption for web push (RFC 8291), as one record of RFC 8188.

use aws_lc_rs::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    agreement::{self, ECDH_P256, ParsedPublicKey, PrivateKey, UnparsedPublicKey},
    error::Unspecified,
    hkdf::{HKDF_SHA256, Salt},
    rand,
};
use base64::prelude::*;
use domain::{Invalid, address::PushKeys};

const RECORD_SIZE: u32 = 4096;
const LAST_RECORD: u8 = 2;
const POINT_BYTES: u8 = 65;

/// A subscription's keys, checked.
pub struct Receiver {
    point: Vec<u8>,
    key: ParsedPublicKey,
    auth: Vec<u8>,
}

/// Browsers write base64url, and pages that convert the keys themselves often write plain base64.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    let text = text.trim_end_matches('=');
    BASE64_URL_SAFE_NO_PAD.decode(text).or_else(|_| BASE64_STANDARD_NO_PAD.decode(text)).ok()
}

impl Receiver {
    pub fn new(keys: &PushKeys) -> Result<Self, Invalid> {
        let bad_point =
            || Invalid::new("keys.p256dh", "Give the subscription's P-256 key, in base64url.");
        let point = decode(&keys.p256dh).filter(|point| point.len() == usize::from(POINT_BYTES));
        let point = point.ok_or_else(bad_point)?;
        let key = UnparsedPublicKey::new(&ECDH_P256, &point).try_into().map_err(|_| bad_point())?;
        let auth = decode(&keys.auth).filter(|auth| auth.len() == 16).ok_or_else(|| {
            Invalid::new("keys.auth", "Give the subscription's 16-byte secret, in base64url.")
        })?;
        Ok(Self { point, key, auth })
    }

    pub fn seal(self, plaintext: Vec<u8>) -> Result<Vec<u8>, Unspecified> {
        let mut salt = [0; 16];
        rand::fill(&mut salt)?;
        self.seal_with(&PrivateKey::generate(&ECDH_P256)?, salt, plaintext)
    }

    fn seal_with(
        self,
        sender: &PrivateKey,
        salt: [u8; 16],
        mut record: Vec<u8>,
    ) -> Result<Vec<u8>, Unspecified> {
        let sender_point = sender.compute_public_key()?;
        let material = agreement::agree(sender, self.key, Unspecified, |shared| {
            derive(&self.auth, shared, &[b"WebPush: info\0", &self.point, sender_point.as_ref()])
        })?;
        let key = derive(&salt, &material, &[b"Content-Encoding: aes128gcm\0"])?;
        let nonce = derive(&salt, &material, &[b"Content-Encoding: nonce\0"])?;
        record.push(LAST_RECORD);
        LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key[..16])?).seal_in_place_append_tag(
            Nonce::try_assume_unique_for_key(&nonce[..12])?,
            Aad::empty(),
            &mut record,
        )?;
        let size = RECORD_SIZE.to_be_bytes();
        Ok([&salt[..], &size, &[POINT_BYTES], sender_point.as_ref(), &record].concat())
    }
}

/// A shorter output of HKDF is the start of this one.
fn derive(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> Result<[u8; 32], Unspecified> {
    let mut output = [0; 32];
    Salt::new(HKDF_SHA256, salt).extract(secret).expand(info, HKDF_SHA256)?.fill(&mut output)?;
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_in_rfc_8291_comes_out_byte_for_byte() {
        let keys = PushKeys {
            p256dh: "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SR\
                     pkNtoIAiw4"
                .into(),
            auth: "BTBZMqHH6r4Tts7J_aSIgg".into(),
        };
        let sender = decode("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw").unwrap();
        let sealed = Receiver::new(&keys).unwrap().seal_with(
            &PrivateKey::from_private_key(&ECDH_P256, &sender).unwrap(),
            decode("DGv6ra1nlYgDCS1FRnbzlw").unwrap().try_into().unwrap(),
            b"When I grow up, I want to be a watermelon".into(),
        );
        assert_eq!(
            BASE64_URL_SAFE_NO_PAD.encode(sealed.unwrap()),
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27ml\
             mlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPT\
             pK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
        );
    }
}
