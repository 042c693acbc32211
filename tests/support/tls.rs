//! A throwaway certificate authority.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// `ca.pem`, and for `localhost` and 127.0.0.1 `cert.pem`, `key.pem` and both as `bundle.pem`.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn generate() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new(["localhost".into(), "127.0.0.1".into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        let directory = TempDir::new().unwrap();
        let bundle = key.serialize_pem() + &leaf.pem();
        for (name, pem) in
            [("ca", authority.pem()), ("cert", leaf.pem()), ("key", key.serialize_pem()), ("bundle", bundle)]
        {
            std::fs::write(directory.path().join(format!("{name}.pem")), pem).unwrap();
        }
        Self(directory)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}
