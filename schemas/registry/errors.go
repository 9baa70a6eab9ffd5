package registry

const codeNoSchema = 40403
