// Carries dsh's events to okfkit's Python process, and that process's requests back to dsh. It decides nothing.
// Each line on the child's pipes is {id?, method, params}, or the answer {id, result} or {id, error: {message, code}}.
// A plugin outside a package can import only Node's own modules.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { createInterface } from 'node:readline'

export const name = 'okfkit'
export const inject = ['tools', 'systemPrompt', 'llm', 'agents']

// Milliseconds.
// The Python process replaces these with their translations when it starts.
const TEXTS = {
  description: 'Long-term memory (okfkit)',
  ended: 'okfkit is not running. `okfkit doctor` checks its installation.',
  late: 'okfkit did not answer in time.',
}
const WAIT = { start: 15_000, prompt: 1_500, tool: 150_000, page: 500, exit: 2_000 }
const OUTPUT_CHARS = 6_000 // of a tool's result; an error is at its end
// The child and the programs it runs get no keys but those for git, unless it asks for one by name.
const SECRET = /^(?!GIT_CONFIG_|GH_|GITHUB_)(.*_)?((API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL)S?(_.*)?$/i

/** The Python process. It is started whenever something is sent and none is running. */
class Child {
  #running
  #count = 0
  #closed = false

  constructor(command, methods) {
    this.command = command
    this.methods = methods
  }

  #start() {
    const env = Object.fromEntries(Object.entries(process.env).filter(([key]) => !SECRET.test(key)))
    const options = { env, stdio: ['pipe', 'pipe', 'ignore'], windowsHide: true }
    const child = spawn(this.command[0], this.command.slice(1), options)
    const running = { child, waiting: new Map(), missed: 0 }
    running.ended = new Promise(resolve => child.on('error', resolve).on('exit', resolve)).then(() => {
      if (this.#running === running) this.#running = undefined
      for (const settle of running.waiting.values()) settle({ error: { message: TEXTS.ended, code: 'ENDED' } })
    })
    child.stdin.on('error', () => {})
    createInterface({ input: child.stdout }).on('line', line => this.#receive(running, line).catch(() => {}))
    return running
  }

  async #receive(running, line) {
    const { id, method, params, ...answer } = JSON.parse(line)
    running.missed = 0
    if (!method) return running.waiting.get(id)?.(answer)
    const reply = await Promise.resolve(params).then(this.methods[method]).then(
      result => ({ id, result }),
      error => ({ id, error: { message: String(error?.message ?? error), code: error?.code } }),
    )
    if (id) running.child.stdin.write(`${JSON.stringify(reply)}\n`)
  }

  send(method, params, id) {
    if (this.#closed) throw new Error('dsh is closing.')
    this.#running ??= this.#start()
    this.#running.child.stdin.write(`${JSON.stringify({ id, method, params })}\n`)
    return this.#running
  }

  ask(method, params, wait) {
    return new Promise((resolve, reject) => {
      const id = ++this.#count
      const running = this.send(method, { ...params, deadline: wait && (Date.now() + wait) / 1000 }, id)
      const settle = ({ result, error }) => {
        clearTimeout(timer)
        running.waiting.delete(id)
        error ? reject(Object.assign(new Error(error.message), error)) : resolve(result)
      }
      const timer = wait && setTimeout(() => {
        if (++running.missed > 1) running.child.kill('SIGKILL') // one that hangs would slow every turn
        settle({ error: { message: TEXTS.late } })
      }, wait)
      running.waiting.set(id, settle)
    })
  }

  async close() {
    this.#closed = true
    if (!this.#running) return
    const { child, ended } = this.#running
    const timer = setTimeout(() => child.kill('SIGKILL'), WAIT.exit)
    child.stdin.end()
    await ended
    clearTimeout(timer)
  }
}

const textsOf = message => message.content.filter(block => block.type === 'text').map(block => block.text)
// dsh 0.2 refuses the source kind `plugin`.
const sourceOf = notice => notice ? { kind: name, form: 'notice', summary: notice } : { kind: name }
const messageOf = ({ text, notice }) =>
  ({ id: randomUUID(), role: 'user', content: [{ type: 'text', text }], source: sourceOf(notice) })

/** An exception in a listener would fail the user's turn. */
const quietly = action => async (...args) => {
  try {
    return await action(...args)
  } catch {}
}

export async function apply(ctx, config) {
  const registered = new Map()
  const invocations = new Map()
  const about = session => ({
    session: session.id,
    directory: ctx.get('workingDirectory')?.get(session) ?? session.header.cwd ?? process.cwd(),
    subagent: session.header.delegationDepth > 0,
  })

  const child = new Child(config.command, {
    variables: ({ names }) => Object.fromEntries(names.map(key => [key, process.env[key]])),

    async tools({ tools }) {
      for (const [key, dispose] of registered) {
        if (!tools.some(tool => tool.name === key)) registered.delete(key) && dispose()
      }
      for (const tool of tools.filter(tool => !registered.has(tool.name))) {
        await quietly(() => registered.set(tool.name, ctx.tools.register({ // another plugin may have the name
          ...tool,
          output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
          execute: (args, { agent }) => child.ask('tool', { ...about(agent.session), name: tool.name, args }, WAIT.tool),
        })))()
      }
    },

    providers: () => ctx.llm.listProviders(),
    models: ({ provider }) => ctx.llm.listModels(provider),
    model: ({ provider, model }) => ctx.llm.resolveModelInfo(provider, model),

    async complete({ text, seconds, ...options }) {
      const signal = AbortSignal.timeout(Math.ceil(seconds * 1000))
      const reply = { text: '' }
      for await (const chunk of ctx.llm.stream({ ...options, signal, messages: [messageOf({ text })] })) {
        if (chunk.type === 'text-delta') reply.text += chunk.text
        if (chunk.type === 'finish') reply.finish = chunk.reason
      }
      return reply
    },

    questions({ invocation, questions }) {
      const { agent, signal } = invocations.get(invocation)
      // The web server holds a question until a page connects, and a script that drives it never opens one.
      const unheard = new AbortController()
      const held = () => [...ctx.get('typertGateway').pendingRemoteEvents.values()].some(event => !event.deliveries.size)
      const timer = setTimeout(quietly(() => held() && unheard.abort()), WAIT.page)
      const request = { questions, agent, signal: AbortSignal.any([signal, unheard.signal]) }
      return ctx.get('userQuestions').ask(request).finally(() => clearTimeout(timer))
    },
  })
  ctx.effect(() => () => child.close())

  ctx.on('agent/pre-step', async ({ agent, messages }, next) => {
    const step = await next()
    const delivery = await quietly(() => {
      const texts = messages.filter(message => message.source?.kind === 'user').flatMap(textsOf)
      const ask = () => child.ask('prompt', { ...about(agent.session), texts }, WAIT.prompt)
      // The child's death may not have been noticed yet.
      return step.kind === 'enter' && texts.length && ask().catch(error => error.code === 'ENDED' && ask())
    })()
    return delivery?.text ? { ...step, messages: [...step.messages, messageOf(delivery)] } : step
  })

  ctx.on('tools/post-execute', async ({ agent, name: tool, arguments: args }, result, next) => {
    const decision = await next()
    const delivery = await quietly(() => {
      if (registered.has(tool)) return
      const outcome = { failed: Boolean(result.isError), output: textsOf(result).join('\n').slice(-OUTPUT_CHARS) }
      return child.ask('result', { ...about(agent.session), args, ...outcome }, WAIT.prompt)
    })()
    if (!delivery?.text) return decision
    return { ...decision, additionalContexts: [...decision.additionalContexts ?? [], messageOf(delivery)] }
  })

  const tell = quietly((method, session, params) => void child.send(method, { ...about(session), ...params }))
  const answers = new WeakMap()
  ctx.on('agent/created', ({ agent }) => void tell('start', agent.session))
  ctx.on('session/disposed', session => void tell('end', session))
  ctx.on('session/event', quietly((session, { type, data }) => {
    if (type === 'assistant/message') answers.set(session, textsOf(data.message).join('\n') || answers.get(session))
    if (type === 'compaction/summary') tell('compacted', session)
    if (type === 'turn/end') {
      tell('turn', session, { answer: answers.get(session) ?? '' })
      answers.delete(session)
    }
  }))

  const hello = await quietly(() => child.ask('hello', {}, WAIT.start))()
  Object.assign(TEXTS, hello?.texts)
  if (hello) ctx.systemPrompt.section({ name: 'okfkit:guide', order: 90, text: hello.guide })

  ctx.inject(['commands'], ({ commands }) => {
    commands.register({
      name: 'topics',
      description: TEXTS.description,
      input: { hint: hello?.hint ?? '[status]' },
      recordInput: false, // dsh sends its log to the model's provider, and a remote's address may hold a token
      async handler(request) {
        const invocation = randomUUID()
        invocations.set(invocation, request)
        try {
          const params = { ...about(request.agent.session), line: request.rawInput, invocation }
          return { kind: 'success', text: await child.ask('command', params) }
        } catch (error) {
          return { kind: 'error', text: error.message }
        } finally {
          invocations.delete(invocation)
        }
      },
    })
  })
}
