//! Ration's API for operators, `ration.admin.v1`.
