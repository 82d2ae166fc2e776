package main

// manifest is the part of the MCPB manifest, version 0.3, that the bundle uses.
type manifest struct {
	ManifestVersion  string   `json:"manifest_version"`
	Name             string   `json:"name"`
	Version          string   `json:"version"`
	Description      string   `json:"description"`
	Author           author   `json:"author"`
	Server           server   `json:"server"`
	Tools            []tool   `json:"tools"`
	PromptsGenerated bool     `json:"prompts_generated"`
	UserConfig       settings `json:"user_config"`
	Compatibility    struct {
		Platforms []string `json:"platforms"`
	} `json:"compatibility"`
}

type author struct {
	Name string `json:"name"`
}

type server struct {
	Type       string  `json:"type"`
	EntryPoint string  `json:"entry_point"`
	Config     command `json:"mcp_config"`
}

type command struct {
	Command   string             `json:"command"`
	Args      []string           `json:"args"`
	Env       map[string]string  `json:"env"`
	Overrides map[string]command `json:"platform_overrides,omitempty"`
}

type tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// settings are in the order of the host's form. Hosts store the user's values under these names.
type settings struct {
	Endpoint    setting `json:"endpoint"`
	Workspace   setting `json:"workspace"`
	AllowWrites setting `json:"allow_writes"`
	Token       setting `json:"token"`
	Recordings  setting `json:"recordings"`
	Record      setting `json:"record"`
	Keep        setting `json:"keep"`
}

type setting struct {
	Type        string `json:"type"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Default     *bool  `json:"default,omitempty"`
	Sensitive   bool   `json:"sensitive,omitempty"`
}

func newManifest(version string, tools []tool) manifest {
	const entry = "${__dirname}/" + entryPoint
	// A host leaves the variable of an empty setting in place, and aimpipe ignores such a value.
	args := []string{
		"--connect", "${user_config.endpoint}",
		"--workspace", "${user_config.workspace}",
		"--allow-writes=${user_config.allow_writes}",
		"--recordings", "${user_config.recordings}",
		"--record", "${user_config.record}",
		"--keep", "${user_config.keep}",
	}
	// Other users of the machine can read a process's arguments, but not its environment.
	env := map[string]string{"AIMDB_TOKEN": "${user_config.token}"}
	return manifest{
		ManifestVersion: "0.3",
		Name:            "aimpipe",
		Version:         version,
		Description:     "Read, diagnose and design AimDB systems.",
		Author:          author{"The aimpipe project"},
		Server: server{Type: "binary", EntryPoint: entryPoint, Config: command{
			Command: "/bin/sh", Args: append([]string{entry}, args...), Env: env,
			Overrides: map[string]command{"win32": {Command: entry + targets["windows"].suffix, Args: args, Env: env}},
		}},
		Tools:            tools,
		PromptsGenerated: true,
		UserConfig: settings{
			Endpoint: setting{Type: "string", Title: "Endpoint",
				Description: "The AimDB instance: a socket's path, tcp://HOST:PORT, ws://HOST:PORT/ws or serial://DEVICE?baud=N. " +
					"Leave it empty to search /tmp and /var/run/aimdb."},
			Workspace: setting{Type: "directory", Title: "Workspace",
				Description: "The project's folder, where the design is kept in .aimdb."},
			AllowWrites: setting{Type: "boolean", Title: "Allow writes", Default: new(false),
				Description: "Offer the mutate tool, which changes a running instance."},
			Token: setting{Type: "string", Title: "Token", Sensitive: true,
				Description: "The WebSocket or AimX 1.0 token of the instance at the endpoint, if it has one."},
			Recordings: setting{Type: "directory", Title: "Recordings",
				Description: "A folder of recordings, from which questions about the past are answered."},
			Record: setting{Type: "string", Title: "Record",
				Description: "The records to write into that folder while Claude Desktop runs: a key, a pattern such as sensor.*, or # for all."},
			Keep: setting{Type: "string", Title: "Size of the recordings",
				Description: "The oldest files are removed to stay within this size, such as 500MB. Leave it empty for 1GiB."},
		},
	}
}
