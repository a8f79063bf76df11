source: {catalog: catalog}
destination: {repository: mirror.example.com/olm}
